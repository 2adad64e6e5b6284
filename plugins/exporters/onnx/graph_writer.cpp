#include "graph_writer.hpp"

#include <tenon_onnx.pb.h>

#include <map>
#include <set>

#include "common/onnx/conventions.hpp"
#include "common/onnx/element_types.hpp"
#include "standard_ops.hpp"

namespace tenon::onnx {
namespace {

// For a graph that did not come from ONNX. This opset is the first with Gelu.
constexpr int64_t default_opset = 20;
constexpr int64_t default_ir_version = 9;
/// Before this one, initializers had to be listed as inputs too.
constexpr int64_t least_ir_version = 4;
constexpr int64_t first_ir_with_node_properties = 10;

void set_property(Property& property, std::string_view key, const std::string& value) {
  property.set_key(std::string(key));
  property.set_value(value);
}

void describe_value(const std::string& name, const Value& value, ValueInfoProto& info) {
  info.set_name(name);
  if (value.dtype() == DType::unknown) return;
  ValueInfoProto::TensorType& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(code_of(value.dtype()));
  if (value->rank < 0) return;
  ValueInfoProto::Dimensions& shape = *type.mutable_shape();
  for (size_t axis = 0; axis < value.shape().size(); ++axis) {
    ValueInfoProto::Dimension& dim = *shape.add_dim();
    if (value.shape()[axis] >= 0) {
      dim.set_dim_value(value.shape()[axis]);
    } else if (!value.dim_name(axis).empty()) {
      dim.set_dim_param(value.dim_name(axis));
    }
  }
}

class GraphWriter {
 public:
  explicit GraphWriter(const Graph& graph) : graph_(graph), metadata_(graph.metadata()) {}

  ModelDraft write() {
    if (graph_.info().update_count > 0) obstacles_.insert("it updates its variables");
    if (metadata_.has(keys::function_count)) obstacles_.insert("it has local functions");
    write_metadata();
    name_values();
    write_values();
    for (NodeId id = 0; id < graph_.node_count(); ++id) try_to_write(graph_.node(id));
    write_outputs();
    write_opsets();
    if (!obstacles_.empty()) {
      fail(TN_UNSUPPORTED, "cannot save ", graph_.source(), " as ONNX: ", join(obstacles_, "; "));
    }
    return std::move(draft_);
  }

 private:
  void write_metadata() {
    ModelProto& model = draft_.model();
    const auto text = [&](const char* key, const char* fallback = "") {
      return metadata_.at<std::string>(key, fallback);
    };
    model.set_ir_version(
        std::max(metadata_.at(keys::ir_version, default_ir_version), least_ir_version));
    model.set_producer_name(text(keys::producer_name, "tenon"));
    model.set_producer_version(text(keys::producer_version));
    model.set_domain(text(keys::domain));
    model.set_model_version(metadata_.at<int64_t>(keys::model_version, 0));
    model.set_doc_string(text(keys::doc_string));
    model.mutable_graph()->set_name(text(keys::graph_name, "main"));
    model.mutable_graph()->set_doc_string(text(keys::graph_doc_string));

    for (const std::string& key : metadata_.keys()) {
      if (key.starts_with(keys::opset_prefix)) {
        opsets_[key.substr(keys::opset_prefix.size())] = metadata_.at<int64_t>(key.c_str());
      } else if (key.starts_with(keys::property_prefix)) {
        set_property(*model.add_metadata_props(), key.substr(keys::property_prefix.size()),
                     text(key.c_str()));
      } else if (key.starts_with(keys::own_prefix)) {
        set_property(*model.add_metadata_props(), key, text(key.c_str()));
      }
    }
    // A model has one version of the default domain, and standard ops are written in it.
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      const Node node = graph_.node(id);
      if (node.domain() == default_domain) opsets_.emplace(default_domain, node->version);
    }
    opsets_.emplace(default_domain, default_opset);
  }

  /// In ONNX an output's name is a value's, so outputs choose first.
  void name_values() {
    names_.resize(graph_.value_count());
    UniqueNames& unique = draft_.value_names();
    const Names output_names = graph_.output_names();
    for (size_t index = 0; index < output_names.size(); ++index) {
      const ValueId id = graph_.outputs()[index];
      const std::string own = graph_.value(id).name();
      unique.reserve(output_names[index]);
      if (own == output_names[index] || (own.empty() && names_[id].empty())) {
        names_[id] = output_names[index];
      }
    }
    for (ValueId id = 0; id < graph_.value_count(); ++id) {
      const std::string own = graph_.value(id).name();
      if (names_[id].empty() && !own.empty()) names_[id] = unique.take(own);
    }
    for (ValueId id = 0; id < graph_.value_count(); ++id) {
      if (names_[id].empty()) names_[id] = unique.take(cat("value_", id));
    }
  }

  void write_values() {
    for (const ValueId id : graph_.inputs()) {
      describe_value(names_[id], graph_.value(id), *draft_.model().mutable_graph()->add_input());
    }
    for (ValueId id = 0; id < graph_.value_count(); ++id) {
      const Tensor tensor = graph_.value(id).tensor();
      if (!tensor) continue;
      // As an initializer, such a constant would come back as a weight to be trained.
      if (tensor.is_data() && is_floating(tensor.dtype()) && tensor.rank() > 0) {
        draft_.add_node("Constant", "", {}, {names_[id]}, Dict::of("value", tensor));
      } else {
        draft_.add_initializer(names_[id], tensor);
      }
    }
  }

  void try_to_write(const Node& node) {
    try {
      write_node(node);
    } catch (const Error& error) {
      if (error.code() != TN_UNSUPPORTED) throw;
      obstacles_.insert(cat(node.domain(), '.', node.op(), ": ", error.what()));
    }
  }

  void write_node(const Node& node) {
    if (node.domain() == TN_STANDARD_DOMAIN) {
      const std::string output = first_output_alone(node);
      return write_standard_op(
          draft_, {graph_, node, opsets_.at(default_domain), names_of(node.inputs()), output});
    }
    const auto opset = opsets_.find(node->domain);
    if (opset == opsets_.end()) fail(TN_UNSUPPORTED, "it has no ONNX form");
    if (opset->second != node->version) {
      fail(TN_UNSUPPORTED, "it is of opset ", node->version, ", and the model of ", opset->second);
    }
    if (node.attrs().has(unread_attributes)) {
      fail(TN_UNSUPPORTED, "the importer could not keep its attribute ",
           join(node.attrs().at<Names>(unread_attributes)));
    }
    copy_in_inference_mode(node);
  }

  void copy_in_inference_mode(const Node& node) {
    Names inputs = names_of(node.inputs());
    Names outputs = names_of(node.outputs());
    Dict attrs = node.attrs().clone();
    const bool normalizes = node.is("BatchNormalization", default_domain);
    const bool drops = node.is("Dropout", default_domain);
    if ((normalizes || drops) && node->version < 7) attrs.set("is_test", true);
    if (normalizes) {
      if (attrs.has("training_mode")) attrs.set("training_mode", false);
      outputs = {first_output_alone(node)};
    }
    if (drops && inputs.size() > 2) inputs.resize(2);

    NodeProto& proto = draft_.add_node(node->op, or_empty(node->name), inputs, outputs, attrs);
    if (node.domain() != default_domain) proto.set_domain(node->domain);
    const std::string scope = or_empty(node->scope);
    if (!scope.empty() && draft_.model().ir_version() >= first_ir_with_node_properties) {
      set_property(*proto.add_metadata_props(), scope_property, scope);
    }
  }

  std::string first_output_alone(const Node& node) {
    for (size_t index = 1; index < node.outputs().size(); ++index) {
      const ValueId id = node.output(index);
      if (id != TN_NONE && graph_.value(id).is_used()) {
        fail(TN_UNSUPPORTED, "only its first output can be written");
      }
    }
    return node.output() == TN_NONE ? draft_.value_names().take("unused") : names_[node.output()];
  }

  Names names_of(std::span<const ValueId> ids) const {
    Names names;
    for (const ValueId id : ids) names.push_back(id == TN_NONE ? "" : names_[id]);
    return names;
  }

  void write_outputs() {
    const Names output_names = graph_.output_names();
    for (size_t index = 0; index < output_names.size(); ++index) {
      const ValueId id = graph_.outputs()[index];
      const std::string& name = output_names[index];
      if (names_[id] != name) draft_.add_node("Identity", "", {names_[id]}, {name});
      describe_value(name, graph_.value(id), *draft_.model().mutable_graph()->add_output());
    }
  }

  void write_opsets() {
    for (const auto& [domain, version] : opsets_) {
      OpsetProto& opset = *draft_.model().add_opset_import();
      opset.set_domain(domain == default_domain ? "" : domain);
      opset.set_version(version);
    }
  }

  const Graph& graph_;
  Dict metadata_;
  ModelDraft draft_;
  Names names_;  ///< by value id
  std::map<std::string, int64_t> opsets_;
  std::set<std::string> obstacles_;
};

}  // namespace

ModelDraft write_graph(const Graph& graph) { return GraphWriter(graph).write(); }

}  // namespace tenon::onnx
