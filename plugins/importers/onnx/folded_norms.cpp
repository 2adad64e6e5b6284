#include "folded_norms.hpp"

#include "common/onnx/conventions.hpp"

namespace tenon::onnx {
namespace {

/// Folding makes a new bias, which exporters name in these ways.
bool is_made_by_folding(std::string_view bias) {
  const auto has = [&](const char* part) { return bias.find(part) != std::string_view::npos; };
  return bias.starts_with("onnx::Conv_") || bias.ends_with("weight_bias") || has("fused_bn") ||
         has("FusedBatchNorm") ||
         (!bias.empty() && bias.find_first_not_of("0123456789") == std::string_view::npos);
}

}  // namespace

void note_folded_norms(const Graph& graph) {
  int64_t count = 0;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node node = graph.node(id);
    if (!node.is("Conv", default_domain) || node.input(2) == TN_NONE) continue;
    const Value bias = graph.value(node.input(2));
    if (bias->kind == TN_VALUE_VARIABLE && is_made_by_folding(bias->name)) ++count;
  }
  if (count == 0) return;
  graph.metadata().set(
      "training_warnings",
      std::vector{cat("the exporter seems to have folded batch norm into ", count,
                      count == 1 ? " convolution" : " convolutions",
                      ", which may then need a lower learning rate. To keep it, export with "
                      "optimize=False, or in older PyTorch with do_constant_folding=False")});
}

}  // namespace tenon::onnx
