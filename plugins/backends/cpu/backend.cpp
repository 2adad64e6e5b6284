// The cpu backend: hands each node to the family of kernels that computes it.
#include <tenon/plugin/backend.hpp>

#include "common/view_kernels.hpp"
#include "machine.hpp"
#include "spatial/spatial.hpp"

namespace tenon::cpu {
namespace {

Isa capped_isa(const std::string& cap) {
  if (cap == "baseline") return Isa::baseline;
  return std::min(best_isa(), cap == "avx2" ? Isa::avx2 : Isa::avx512);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(RuntimeRef runtime, const Dict& options)
      : runtime_(runtime), isa_(capped_isa(options.at<std::string>("max_isa"))) {}

  std::vector<NodeId> claim(const Graph& graph, NodeId node,
                            std::span<const uint8_t> taken) override {
    if (auto nodes = spatial::claim(machine(), graph, node, taken); !nodes.empty()) return nodes;
    if (is_view(graph.node(node))) return {node};
    return {};
  }

  std::unique_ptr<Kernel> prepare(const Group& group) override {
    if (auto kernel = spatial::prepare(machine(), group)) return kernel;
    return make_view_kernel(group);
  }

  std::unique_ptr<Kernel> convert(const Conversion& conversion) override {
    return spatial::convert(machine(), conversion);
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
