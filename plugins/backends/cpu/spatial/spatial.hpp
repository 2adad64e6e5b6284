// Convolution, pooling and batch norm, and the blocked layouts that they keep.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"

namespace tenon::cpu::spatial {

// As in Backend, and asked before the other kernels. Each gives nothing for what is not its own.
std::vector<NodeId> claim(const Machine& machine, const Graph& graph, NodeId node,
                          std::span<const uint8_t> taken);
std::unique_ptr<Kernel> prepare(const Machine& machine, const Group& group);
std::unique_ptr<Kernel> convert(const Machine& machine, const Conversion& conversion);

}  // namespace tenon::cpu::spatial
