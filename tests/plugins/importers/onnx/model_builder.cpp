#include "model_builder.hpp"

#include <cmath>
#include <numeric>

#include "common/onnx/element_types.hpp"

namespace tenon::test {
namespace {

void describe(onnx::ValueInfoProto* info, const std::string& name, const Shape& shape) {
  info->set_name(name);
  auto* type = info->mutable_type()->mutable_tensor_type();
  type->set_elem_type(onnx::code_of(DType::float32));
  auto* dims = type->mutable_shape();
  for (const int64_t extent : shape) {
    extent < 0 ? dims->add_dim()->set_dim_param("batch") : dims->add_dim()->set_dim_value(extent);
  }
}

void set_attribute(onnx::AttributeProto* attribute, const Dict& attrs, const tn_entry& entry) {
  attribute->set_name(entry.key);
  if (entry.is_list) {
    attribute->set_type(onnx::AttributeProto::INTS);
    for (const int64_t item : attrs.at<Shape>(entry.key)) attribute->add_ints(item);
  } else if (entry.kind == TN_ENTRY_INT) {
    attribute->set_type(onnx::AttributeProto::INT);
    attribute->set_i(attrs.at<int64_t>(entry.key));
  } else if (entry.kind == TN_ENTRY_FLOAT) {
    attribute->set_type(onnx::AttributeProto::FLOAT);
    attribute->set_f(attrs.at<float>(entry.key));
  } else {
    attribute->set_type(onnx::AttributeProto::STRING);
    attribute->set_s(attrs.at<std::string>(entry.key));
  }
}

}  // namespace

ModelBuilder::ModelBuilder(int64_t opset) {
  model_.set_ir_version(10);
  model_.add_opset_import()->set_version(opset);
  graph().set_name("test");
}

void ModelBuilder::input(const std::string& name, const Shape& shape) {
  describe(graph().add_input(), name, shape);
}

void ModelBuilder::output(const std::string& name) { graph().add_output()->set_name(name); }

void ModelBuilder::output(const std::string& name, const Shape& shape) {
  describe(graph().add_output(), name, shape);
}

onnx::TensorProto& ModelBuilder::initializer(const std::string& name, const Tensor& data) {
  onnx::TensorProto& tensor = *graph().add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(onnx::code_of(data.dtype()));
  for (const int64_t extent : data.extents()) tensor.add_dims(extent);
  if (data.size() > 0) tensor.set_raw_data(data.data(), data.bytes());
  return tensor;
}

onnx::NodeProto& ModelBuilder::node(const std::string& op, const Names& inputs,
                                    const Names& outputs, const Dict& attrs) {
  onnx::NodeProto& node = *graph().add_node();
  node.set_op_type(op);
  for (const std::string& name : inputs) node.add_input(name);
  for (const std::string& name : outputs) node.add_output(name);
  for (size_t index = 0; index < attrs.size(); ++index) {
    set_attribute(node.add_attribute(), attrs, attrs.entry(index));
  }
  return node;
}

void set_property(onnx::Property* property, const std::string& key, const std::string& value) {
  property->set_key(key);
  property->set_value(value);
}

Tensors evaluate(const Graph& graph, const Tensors& inputs) {
  Tensors outputs = graph.replay(inputs);
  for (Tensor& output : outputs) output = output.to_host();
  return outputs;
}

testing::AssertionResult matches(const Tensor& found, const Tensor& expected, double tolerance) {
  if (to_string(found) != to_string(expected)) {
    return testing::AssertionFailure() << cat("it is ", found, ", not ", expected);
  }
  if (!is_floating(found.dtype())) {
    if (found.values<int64_t>() == expected.values<int64_t>()) return testing::AssertionSuccess();
    return testing::AssertionFailure() << cat("it holds ", found.values<int64_t>());
  }
  const Numbers got = found.values<double>();
  const Numbers want = expected.values<double>();
  for (size_t index = 0; index < want.size(); ++index) {
    const double allowed = tolerance * (std::abs(want[index]) + 0.1);
    const bool near = std::isfinite(want[index]) && std::abs(got[index] - want[index]) <= allowed;
    if (near || got[index] == want[index]) continue;
    if (std::isnan(got[index]) && std::isnan(want[index])) continue;
    return testing::AssertionFailure()
           << cat("element ", index, " is ", got[index], ", not ", want[index]);
  }
  return testing::AssertionSuccess();
}

Tensor OnnxTest::floats(const Shape& shape, const Numbers& values) const {
  return Tensor::from(runtime_, shape, values, DType::float32);
}

Tensor OnnxTest::counting(const Shape& shape, double first) const {
  Numbers values(element_count(shape));
  std::iota(values.begin(), values.end(), first);
  return floats(shape, values);
}

Tensor OnnxTest::integers(const Shape& values) const {
  return integers({std::ssize(values)}, values);
}

Tensor OnnxTest::integers(const Shape& shape, const Shape& values) const {
  return Tensor::from(runtime_, shape, values);
}

Graph OnnxTest::load(ModelBuilder& builder) const {
  return load(builder.model().SerializeAsString());
}

Graph OnnxTest::load(const std::string& bytes) const {
  return load_model(runtime_, dir_.write("model.onnx", bytes));
}

}  // namespace tenon::test
