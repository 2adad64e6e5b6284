#include "spatial/tail.hpp"

#include "fusion.hpp"

namespace tenon::cpu::spatial {
namespace {

ValueId other_operand(const Node& add, ValueId one) {
  return add.input(add.input(0) == one ? 1 : 0);
}

}  // namespace

bool is_plain_add(const Graph& graph, const Node& node) {
  return node.is("add") && node.attrs().only({}) && is_all_float32(graph, node) &&
         node.input(0) != node.input(1) &&
         same(graph.value(node.input(0)).shape(), graph.value(node.input(1)).shape());
}

std::optional<Bounds> activation_bounds(const Node& node, bool backward) {
  if (node.is(backward ? "relu_backward" : "relu") && node.attrs().only({})) {
    return Bounds{.min = 0};
  }
  if (node.is(backward ? "clamp_backward" : "clamp") && node.attrs().only({"min", "max"})) {
    return Bounds{node.attrs().at<float>("min"), node.attrs().at<float>("max")};
  }
  return std::nullopt;
}

std::vector<NodeId> claim_with_tail(const Graph& graph, NodeId node, std::span<const uint8_t> taken,
                                    bool takes_norm) {
  std::vector<NodeId> nodes{node};
  const auto take_if = [&](const auto& suits) {
    const ValueId result = graph.node(nodes.back()).output();
    const NodeId next = sole_reader(graph, result, taken);
    if (next != TN_NONE && suits(graph.node(next), result)) nodes.push_back(next);
  };
  take_if([&](const Node& norm, ValueId /*result*/) {
    return takes_norm && norm.is("batch_norm_inference") && norm.attrs().only({"epsilon"});
  });
  // An operand has one layout, and the head may want another than the residual's.
  take_if([&](const Node& add, ValueId result) {
    return is_plain_add(graph, add) &&
           std::ranges::count(graph.node(node).inputs(), other_operand(add, result)) == 0;
  });
  take_if([](const Node& next, ValueId /*result*/) { return activation_bounds(next).has_value(); });
  while (!is_convex(graph, nodes)) nodes.pop_back();
  return nodes;
}

Tail::Tail(const Group& group) : result(group.node().output()) {
  for (size_t index = 1; index < group.nodes().size(); ++index) {
    const Node node = group.node(index);
    if (const auto activation = activation_bounds(node)) {
      bounds = *activation;
    } else if (node.is("batch_norm_inference")) {
      norm = group.nodes()[index];
    } else {
      residual = other_operand(node, result);
    }
    result = node.output();
  }
}

}  // namespace tenon::cpu::spatial
