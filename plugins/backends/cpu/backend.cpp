// The cpu backend: hands each node to the family of kernels that computes it.
#include <tenon/plugin/backend.hpp>

#include "common/view_kernels.hpp"
#include "families.hpp"
#include "movement/strided_copy.hpp"
#include "product/packed_weights.hpp"
#include "spatial/spatial.hpp"

namespace tenon::cpu {
namespace {

constexpr Family view_family{
    [](const Graph& /*graph*/, const Node& node) { return is_view(node); },
    [](const Machine& /*machine*/, const Group& group) { return make_view_kernel(group); }};

Isa capped_isa(const std::string& cap) {
  if (cap == "baseline") return Isa::baseline;
  return std::min(best_isa(), cap == "avx2" ? Isa::avx2 : Isa::avx512);
}

const Family* family_of(const Graph& graph, const Node& node) {
  for (const Family* family :
       {&view_family, &matmul_family, &elementwise_family, &reduction_family, &scan_family,
        &rearranging_family, &indexing_family, &softmax_family, &cross_entropy_family,
        &layer_norm_family, &attention_family, &optimizer_family, &random_family}) {
    if (family->accepts(graph, node)) return family;
  }
  return nullptr;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(RuntimeRef runtime, const Dict& options)
      : runtime_(runtime), isa_(capped_isa(options.at<std::string>("max_isa"))) {}

  std::vector<NodeId> claim(const Graph& graph, NodeId node,
                            std::span<const uint8_t> taken) override {
    if (auto nodes = spatial::claim(machine(), graph, node, taken); !nodes.empty()) return nodes;
    const Family* family = family_of(graph, graph.node(node));
    if (!family) return {};
    return family->fuse ? family->fuse(graph, node, taken) : std::vector{node};
  }

  std::unique_ptr<Kernel> prepare(const Group& group) override {
    if (auto kernel = spatial::prepare(machine(), group)) return kernel;
    const Family* family =
        is_slice_of_blocks(group) ? &rearranging_family : family_of(group.graph(), group.node());
    return family ? family->prepare(machine(), group) : nullptr;
  }

  std::unique_ptr<Kernel> convert(const Conversion& conversion) override {
    if (auto kernel = spatial::convert(machine(), conversion)) return kernel;
    if (conversion.from.tag || conversion.to.tag) return make_packing_kernel(machine(), conversion);
    return make_copy_kernel(machine(), conversion);
  }

 private:
  Machine machine() const { return {isa_, std::max(runtime_.threads(), 1)}; }

  RuntimeRef runtime_;
  Isa isa_;
};

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN("cpu", "0.1.0", registrar) {
  registrar.add<tenon::cpu::CpuBackend>(
      "cpu", "Tuned kernels for this processor, on all of its cores",
      {{.name = "max_isa",
        .type = TN_OPTION_STRING,
        .default_value = "avx512",
        .description = "The widest vector instructions to use, where the processor has them",
        .choices = "baseline|avx2|avx512"}});
}
