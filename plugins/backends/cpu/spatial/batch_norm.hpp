// Batch norm on channel-blocked tensors. The forward ops take a tail (tail.hpp). The backward op
// takes what mirrors one: the add that gathers its gradient, and the gradient of the activation,
// whose input it computes again where the graph does.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"

namespace tenon::cpu::spatial {

std::vector<NodeId> claim_batch_norm(const Graph& graph, NodeId node,
                                     std::span<const uint8_t> taken);
/// Null for any other group.
std::unique_ptr<Kernel> prepare_batch_norm(const Machine& machine, const Group& group);

}  // namespace tenon::cpu::spatial
