// Gathering elementwise nodes into one group.
#pragma once

#include <tenon/plugin/backend.hpp>

namespace tenon::cpu {

using FitsChain = bool (*)(const Graph& graph, const Node& first, const Node& next);

/// A group from `first` on: the nodes that read its results, for as long as each one `fits`, and
/// those between them that fit and compute their other operands.
std::vector<NodeId> gather_chain(const Graph& graph, NodeId first, std::span<const uint8_t> taken,
                                 FitsChain fits);

/// As in "mul+add", for profiles.
std::string chain_name(const Group& group);

}  // namespace tenon::cpu
