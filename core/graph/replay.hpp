// Issuing a graph's nodes again.
#pragma once

#include "graph/recorder.hpp"

namespace tenon::core {

/// Gives the recorder the graph's inputs, like `examples`, its nodes and its outputs. The nodes in
/// `lowered` are replaced by their lowerings.
void replay_into(Recorder& recorder, const Graph& graph, std::span<const Tensor> examples,
                 std::span<const NodeId> lowered = {});

}  // namespace tenon::core
