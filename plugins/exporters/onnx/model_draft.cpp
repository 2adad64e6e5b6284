#include "model_draft.hpp"

#include <tenon_onnx.pb.h>

#include "common/onnx/element_types.hpp"

namespace tenon::onnx {
namespace {

void write_list(const Dict& attrs, const tn_entry& entry, AttributeProto& attribute) {
  if (entry.kind == TN_ENTRY_INT) {
    attribute.set_type(AttributeProto::INTS);
    for (const int64_t item : attrs.at<Shape>(entry.key)) attribute.add_ints(item);
  } else if (entry.kind == TN_ENTRY_FLOAT) {
    attribute.set_type(AttributeProto::FLOATS);
    for (const double item : attrs.at<std::vector<double>>(entry.key)) {
      attribute.add_floats(static_cast<float>(item));
    }
  } else {
    attribute.set_type(AttributeProto::STRINGS);
    for (const std::string& item : attrs.at<Names>(entry.key)) attribute.add_strings(item);
  }
}

void write_attribute(const Dict& attrs, const tn_entry& entry, AttributeProto& attribute) {
  attribute.set_name(entry.key);
  if (entry.kind == TN_ENTRY_GRAPH || (entry.kind == TN_ENTRY_TENSOR && entry.is_list)) {
    fail(TN_UNSUPPORTED, "its attribute ", quote(entry.key), " holds graphs or several tensors");
  }
  if (entry.is_list) {
    write_list(attrs, entry, attribute);
  } else if (entry.kind == TN_ENTRY_INT) {
    attribute.set_type(AttributeProto::INT);
    attribute.set_i(attrs.at<int64_t>(entry.key));
  } else if (entry.kind == TN_ENTRY_FLOAT) {
    attribute.set_type(AttributeProto::FLOAT);
    attribute.set_f(attrs.at<float>(entry.key));
  } else if (entry.kind == TN_ENTRY_STRING) {
    attribute.set_type(AttributeProto::STRING);
    attribute.set_s(attrs.at<std::string>(entry.key));
  } else {
    const Tensor host = attrs.at<Tensor>(entry.key).to_host();
    attribute.set_type(AttributeProto::TENSOR);
    describe_tensor(host, *attribute.mutable_t());
    if (host.size() > 0) attribute.mutable_t()->set_raw_data(host.data(), host.bytes());
  }
}

}  // namespace

std::string UniqueNames::take(const std::string& wish) {
  std::string name = wish;
  while (!taken_.insert(name).second) name = cat(wish, '_', ++number_);
  return name;
}

ModelDraft::ModelDraft() : model_(std::make_unique<ModelProto>()) {}
ModelDraft::ModelDraft(ModelDraft&&) noexcept = default;
ModelDraft::~ModelDraft() = default;

void ModelDraft::add_initializer(const std::string& name, const Tensor& tensor) {
  initializers_.push_back({name, tensor});
}

NodeProto& ModelDraft::add_node(const std::string& op, const std::string& name, const Names& inputs,
                                const Names& outputs, const Dict& attrs) {
  NodeProto& node = *model_->mutable_graph()->add_node();
  node.set_op_type(op);
  if (!name.empty()) node.set_name(node_names_.take(name));
  for (const std::string& input : inputs) node.add_input(input);
  for (const std::string& output : outputs) node.add_output(output);
  for (size_t index = 0; index < attrs.size(); ++index) {
    write_attribute(attrs, attrs.entry(index), *node.add_attribute());
  }
  return node;
}

void describe_tensor(const Tensor& tensor, TensorProto& proto) {
  proto.set_data_type(code_of(tensor.dtype()));
  for (const int64_t extent : tensor.extents()) proto.add_dims(extent);
}

}  // namespace tenon::onnx
