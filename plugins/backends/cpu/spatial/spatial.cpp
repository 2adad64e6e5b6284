#include "spatial/spatial.hpp"

#include "spatial/batch_norm.hpp"
#include "spatial/channel_sum.hpp"
#include "spatial/conv/convolution.hpp"
#include "spatial/pooling.hpp"

namespace tenon::cpu::spatial {

std::vector<NodeId> claim(const Machine& machine, const Graph& graph, NodeId node,
                          std::span<const uint8_t> taken) {
  if (is_convolution(graph.node(node))) return claim_convolution(machine, graph, node, taken);
  if (is_pooling(graph, graph.node(node))) return {node};
  return claim_batch_norm(graph, node, taken);
}

std::unique_ptr<Kernel> prepare(const Machine& machine, const Group& group) {
  if (is_convolution(group.node())) return prepare_convolution(machine, group);
  if (is_pooling(group.graph(), group.node())) return prepare_pooling(machine, group);
  if (auto kernel = prepare_batch_norm(machine, group)) return kernel;
  return prepare_channel_sum(machine, group);
}

}  // namespace tenon::cpu::spatial
