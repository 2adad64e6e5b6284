// The kernels for all but the spatial ops, by family.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"

namespace tenon::cpu {

struct Family {
  /// Whether it computes the node, with these types and attributes.
  bool (*accepts)(const Graph& graph, const Node& node);
  /// For a group whose first node it accepts.
  std::unique_ptr<Kernel> (*prepare)(const Machine& machine, const Group& group);
  /// The group that starts at a node that it accepts; null if that is always the node alone.
  std::vector<NodeId> (*fuse)(const Graph& graph, NodeId first,
                              std::span<const uint8_t> taken) = nullptr;
};

template <class Concrete>
std::unique_ptr<Kernel> make_kernel(const Machine& machine, const Group& group) {
  return std::make_unique<Concrete>(machine, group);
}

extern const Family attention_family;
extern const Family cross_entropy_family;
extern const Family elementwise_family;
extern const Family indexing_family;
extern const Family layer_norm_family;
extern const Family matmul_family;
extern const Family optimizer_family;
extern const Family random_family;
extern const Family rearranging_family;
extern const Family reduction_family;
extern const Family scan_family;
extern const Family softmax_family;

/// Such a slice is copied, by rearranging_family, where a view would need a conversion first.
bool is_slice_of_blocks(const Group& group);

}  // namespace tenon::cpu
