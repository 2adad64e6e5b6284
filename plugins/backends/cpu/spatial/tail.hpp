// The residual add and the relu or clamp that may follow a convolution or a batch norm.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "spatial/epilogue.hpp"

namespace tenon::cpu::spatial {

/// The node, and as much of such a tail as can run with it. With `takes_norm` the tail may start
/// with a batch norm by given statistics.
std::vector<NodeId> claim_with_tail(const Graph& graph, NodeId node, std::span<const uint8_t> taken,
                                    bool takes_norm = false);

/// What was claimed after a group's first node.
struct Tail {
  explicit Tail(const Group& group);

  NodeId norm = TN_NONE;
  ValueId residual = TN_NONE;
  Bounds bounds{};
  ValueId result;
};

/// Whether it is a float32 add of two values of one shape.
bool is_plain_add(const Graph& graph, const Node& node);

/// Those of a relu or a clamp, or with `backward` those of their gradients.
std::optional<Bounds> activation_bounds(const Node& node, bool backward = false);

}  // namespace tenon::cpu::spatial
