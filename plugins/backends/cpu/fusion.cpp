#include "fusion.hpp"

#include <set>

namespace tenon::cpu {

NodeId sole_reader(const Graph& graph, ValueId value, std::span<const uint8_t> taken) {
  const Value read = graph.value(value);
  const auto readers = read.consumers();
  if (read->escapes || readers.empty() || readers.front() != readers.back()) return TN_NONE;
  return taken[readers.front()] ? TN_NONE : readers.front();
}

bool can_run_together(const Graph& graph, std::span<const NodeId> nodes) {
  for (const NodeId node : nodes) {
    for (const ValueId result : graph.node(node).outputs()) {
      if (result == TN_NONE) continue;
      for (const NodeId reader : graph.value(result).consumers()) {
        if (reader < nodes.back() && !std::binary_search(nodes.begin(), nodes.end(), reader)) {
          return false;
        }
      }
    }
  }
  return true;
}

bool is_convex(const Graph& graph, std::span<const NodeId> nodes) {
  const auto is_inside = [&](NodeId node) { return std::ranges::binary_search(nodes, node); };
  std::set<NodeId> reached(nodes.begin(), nodes.end());
  // Readers come after what they read, so the loop gets to those that it inserts.
  for (auto next = reached.begin(); *next != nodes.back(); ++next) {
    for (const ValueId result : graph.node(*next).outputs()) {
      if (result == TN_NONE) continue;
      for (const NodeId reader : graph.value(result).consumers()) {
        if (is_inside(reader) && !is_inside(*next)) return false;
        reached.insert(reader);
      }
    }
  }
  return true;
}

bool is_all_float32(const Graph& graph, const Node& node) {
  const auto all = [&](std::span<const ValueId> values) {
    return std::all_of(values.begin(), values.end(), [&](ValueId value) {
      return value == TN_NONE || graph.value(value).dtype() == DType::float32;
    });
  };
  return all(node.inputs()) && all(node.outputs());
}

}  // namespace tenon::cpu
