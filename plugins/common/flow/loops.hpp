// What the lowerings of any format's branches and loops share.
//
// A subgraph is an attribute that holds a Graph. It reads nothing but its own inputs, so an
// importer passes the values of outer scopes, weights included, as further inputs of the node. A
// lowering reads a condition with item<bool>() and calls the subgraph with Graph::replay(); a loop
// is a loop in C++. The path that is taken thus becomes plain ops, and has their gradients.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::flow {

/// To be called before each turn, counted from 0. Fails past the option max_loop_turns.
void check_turn(RuntimeRef runtime, int64_t turn);

}  // namespace tenon::flow
