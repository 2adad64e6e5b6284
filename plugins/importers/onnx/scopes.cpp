#include "scopes.hpp"

#include <tenon_onnx.pb.h>

#include <tenon/text.hpp>
#include <unordered_map>
#include <unordered_set>

namespace tenon::onnx {
namespace {

using Names = std::vector<std::string>;

void for_each_subgraph(GraphProto& graph, const std::function<void(GraphProto&)>& visit) {
  for (NodeProto& node : *graph.mutable_node()) {
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) visit(*attribute.mutable_g());
    }
  }
}

class Hoister {
 public:
  explicit Hoister(GraphProto& main) : main_(main) {}

  // Inner graphs come first, so that renaming in an outer one cannot catch a name that hides it.
  void hoist_from(GraphProto& graph) {
    for_each_subgraph(graph, [&](GraphProto& inner) { hoist_from(inner); });
    if (graph.initializer_size() == 0) return;
    if (mentions_.empty()) for_each_name(main_, [&](std::string& name) { ++mentions_[name]; });
    std::unordered_map<std::string, int64_t> inside;
    for_each_name(graph, [&](std::string& name) { ++inside[name]; });

    std::unordered_map<std::string, std::string> new_names;
    for (const TensorProto& initializer : graph.initializer()) {
      const std::string& name = initializer.name();
      new_names[name] = mentions_[name] > inside[name] ? unused_name(name) : name;
    }
    // Old files list their initializers among the inputs.
    auto& inputs = *graph.mutable_input();
    inputs.erase(
        std::remove_if(inputs.begin(), inputs.end(),
                       [&](const auto& input) { return new_names.contains(input.name()); }),
        inputs.end());
    for_each_name(graph, [&](std::string& name) {
      if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
    });
    for (TensorProto& initializer : *graph.mutable_initializer())
      main_.add_initializer()->Swap(&initializer);
    graph.clear_initializer();
  }

 private:
  std::string unused_name(const std::string& wish) {
    for (;;) {
      std::string name = cat(wish, '_', ++number_);
      if (mentions_.emplace(name, 1).second) return name;
    }
  }

  GraphProto& main_;
  std::unordered_map<std::string, int64_t> mentions_;
  int64_t number_ = 0;
};

}  // namespace

Names outer_names(const GraphProto& graph) {
  std::unordered_set<std::string> known{""};
  for (const ValueInfoProto& input : graph.input()) known.insert(input.name());
  for (const NodeProto& node : graph.node())
    known.insert(node.output().begin(), node.output().end());

  Names names;
  const auto read = [&](const std::string& name) {
    if (known.insert(name).second) names.push_back(name);
  };
  for (const NodeProto& node : graph.node()) {
    std::ranges::for_each(node.input(), read);
    std::ranges::for_each(outer_names(node), read);
  }
  for (const ValueInfoProto& output : graph.output()) read(output.name());
  return names;
}

Names outer_names(const NodeProto& node) {
  Names names;
  std::unordered_set<std::string> known;
  for (const AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    for (const std::string& name : outer_names(attribute.g())) {
      if (known.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

void for_each_name(NodeProto& node, const NameVisitor& visit) {
  for (std::string& name : *node.mutable_input()) visit(name);
  for (std::string& name : *node.mutable_output()) visit(name);
  for (AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) for_each_name(*attribute.mutable_g(), visit);
  }
}

void for_each_name(GraphProto& graph, const NameVisitor& visit) {
  for (TensorProto& initializer : *graph.mutable_initializer()) visit(*initializer.mutable_name());
  for (ValueInfoProto& input : *graph.mutable_input()) visit(*input.mutable_name());
  for (NodeProto& node : *graph.mutable_node()) for_each_name(node, visit);
  for (ValueInfoProto& output : *graph.mutable_output()) visit(*output.mutable_name());
}

void hoist_initializers(GraphProto& main) {
  Hoister hoister(main);
  for_each_subgraph(main, [&](GraphProto& graph) { hoister.hoist_from(graph); });
}

}  // namespace tenon::onnx
