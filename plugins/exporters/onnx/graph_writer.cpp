#include "graph_writer.hpp"

#include <tenon_onnx.pb.h>

#include <map>
#include <set>

#include "common/onnx/conventions.hpp"
#include "common/onnx/element_types.hpp"
#include "standard_ops.hpp"

namespace tenon::onnx {
namespace {

// For a graph that did not come from ONNX.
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
    write_metadata();
    name_values();
    write_inputs();
    write_values_and_nodes();
    write_outputs();
    mark_optionals();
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

  void write_inputs() {
    for (const ValueId id : graph_.inputs()) {
      describe_value(names_[id], graph_.value(id), *draft_.model().mutable_graph()->add_input());
    }
  }

  void write_values_and_nodes() {
    for (ValueId id = 0; id < graph_.value_count(); ++id) {
      const Tensor tensor = graph_.value(id).tensor();
      if (!tensor) continue;
      // As an initializer, such a constant would come back as a weight to be trained.
      if (tensor.is_data() && is_floating(tensor.dtype()) && tensor.rank() > 0) {
        draft_.add_node("Constant", "", {}, {names_[id]}, Dict::of("value", tensor));
      } else if (tensor.is_data() || stored_.emplace(tensor.get(), names_[id]).second) {
        draft_.add_initializer(names_[id], tensor);
      } else {
        draft_.add_node("Identity", "", {stored_.at(tensor.get())}, {names_[id]});
      }
    }
    for (NodeId id = 0; id < graph_.node_count(); ++id) try_to_write(graph_.node(id));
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
    const auto outer_count = node.attrs().at<size_t>(outer_input_count, 0);
    require(outer_count <= inputs.size(), "a node has fewer inputs than its subgraphs read");
    const Names outer(inputs.end() - static_cast<ptrdiff_t>(outer_count), inputs.end());
    inputs.resize(inputs.size() - outer_count);
    Dict attrs;
    Names subgraphs;
    for (const std::string& key : node.attrs().keys()) {
      const tn_entry& entry = *node.attrs().find(key.c_str());
      if (entry.kind == TN_ENTRY_GRAPH && !entry.is_list) {
        subgraphs.push_back(key);
      } else if (key != outer_input_count && key != by_specification) {
        attrs.set(entry);
      }
    }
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
    for (const std::string& key : subgraphs) {
      AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(key);
      attribute.set_type(AttributeProto::GRAPH);
      attribute.mutable_g()->set_name(key);
      write_subgraph(node.attrs().at<Graph>(key.c_str()), outer, *attribute.mutable_g());
    }
    const std::string scope = or_empty(node->scope);
    if (!scope.empty() && draft_.model().ir_version() >= first_ir_with_node_properties) {
      set_property(*proto.add_metadata_props(), scope_property, scope);
    }
  }

  /// Its last inputs are the values `outer` of the graphs around it.
  void write_subgraph(const Graph& subgraph, const Names& outer, GraphProto& proto) {
    require(outer.size() <= subgraph.inputs().size(), "a subgraph has too few inputs");
    const std::span own_inputs = subgraph.inputs().first(subgraph.inputs().size() - outer.size());
    Names names(subgraph.value_count());
    for (size_t index = 0; index < outer.size(); ++index)
      names[subgraph.inputs()[own_inputs.size() + index]] = outer[index];
    for (ValueId id = 0; id < subgraph.value_count(); ++id) {
      const std::string own = subgraph.value(id).name();
      if (names[id].empty()) names[id] = draft_.value_names().take(own.empty() ? "value" : own);
    }
    for (const ValueId id : own_inputs)
      describe_value(names[id], subgraph.value(id), *proto.add_input());

    // The draft adds nodes to the main graph, whose own wait aside meanwhile.
    auto& nodes = *draft_.model().mutable_graph()->mutable_node();
    nodes.Swap(proto.mutable_node());
    const Graph around = std::exchange(graph_, subgraph);
    names_.swap(names);
    write_values_and_nodes();
    std::set<ValueId> listed;
    for (const ValueId id : subgraph.outputs()) {
      std::string name = names_[id];
      const bool is_own = subgraph.value(id)->producer != TN_NONE ||
                          std::ranges::find(own_inputs, id) != own_inputs.end();
      if (!is_own || !listed.insert(id).second) {
        name = draft_.value_names().take(name);
        draft_.add_node("Identity", "", {names_[id]}, {name});
      }
      describe_value(name, subgraph.value(id), *proto.add_output());
    }
    names_.swap(names);
    graph_ = around;
    nodes.Swap(proto.mutable_node());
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

  void mark_optionals() {
    const auto optionals = metadata_.at<Names>(keys::optionals, {});
    GraphProto& main = *draft_.model().mutable_graph();
    for (auto* ports : {main.mutable_input(), main.mutable_output()}) {
      for (ValueInfoProto& port : *ports) {
        if (std::ranges::find(optionals, port.name()) == optionals.end()) continue;
        ValueInfoProto::Type element;
        element.Swap(port.mutable_type());
        port.mutable_type()->mutable_optional_type()->mutable_elem_type()->Swap(&element);
      }
    }
  }

  void write_opsets() {
    for (const auto& [domain, version] : opsets_) {
      OpsetProto& opset = *draft_.model().add_opset_import();
      opset.set_domain(domain == default_domain ? "" : domain);
      opset.set_version(version);
    }
  }

  Graph graph_;  ///< the model, or the subgraph that is being written
  Dict metadata_;
  ModelDraft draft_;
  Names names_;                                     ///< by value id
  std::map<const tn_tensor*, std::string> stored_;  ///< subgraphs may share a weight
  std::map<std::string, int64_t> opsets_;
  std::set<std::string> obstacles_;
};

}  // namespace

ModelDraft write_graph(const Graph& graph) { return GraphWriter(graph).write(); }

}  // namespace tenon::onnx
