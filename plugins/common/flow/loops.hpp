// What the lowerings of any format's branches and loops share.
//
// A subgraph is an attribute that holds a Graph. It reads nothing but its own inputs, so an importer
// passes the values of outer scopes, weights included, as further inputs of the node. A lowering
// reads a condition with item<bool>() and calls the subgraph with Graph::replay(); a loop is a loop
// in C++. The path that is taken thus becomes plain ops, and has their gradients.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::flow {

/// To be called before each turn, counted from 0. Fails past the option max_loop_turns.
void check_turn(RuntimeRef runtime, int64_t turn);

/// One or more tensors of one shape, side by side along a new axis.
Tensor stack(std::span<const Tensor> parts, int64_t axis);

/// x at one place along an axis, without that axis.
Tensor slice_at(const Tensor& x, int64_t axis, int64_t place);

}  // namespace tenon::flow
