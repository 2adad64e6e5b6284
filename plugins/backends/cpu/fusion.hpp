// Questions about a graph that come up when nodes are gathered into a group.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::cpu {

/// The one node that reads the value, if that is not taken and the value does not escape; or else
/// TN_NONE.
NodeId sole_reader(const Graph& graph, ValueId value, std::span<const uint8_t> taken);

/// Whether the nodes, in ascending order, can all run where the last one stands: no other node
/// before it reads their results.
bool can_run_together(const Graph& graph, std::span<const NodeId> nodes);

/// Whether no path leaves the nodes, which are in ascending order, and comes back to them.
bool is_convex(const Graph& graph, std::span<const NodeId> nodes);

/// Whether every operand and result of the node is float32.
bool is_all_float32(const Graph& graph, const Node& node);

}  // namespace tenon::cpu
