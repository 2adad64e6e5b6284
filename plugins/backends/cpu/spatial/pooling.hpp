// Max and average pooling and their gradients, on channel-blocked tensors.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"

namespace tenon::cpu::spatial {

bool is_pooling(const Graph& graph, const Node& node);
/// For a group of one such node.
std::unique_ptr<Kernel> prepare_pooling(const Machine& machine, const Group& group);

}  // namespace tenon::cpu::spatial
