// Finding out what a model's nodes do, whatever their format: they are issued on symbols, and
// origin_of() then shows the standard ops that they became.
#pragma once

#include <tenon/builder.hpp>

#include "graph/simplifier.hpp"

namespace tenon::core {

inline bool is_any(const Call& call, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return call.is(op); });
}

/// As in `node "fc" (Gemm)`.
std::string node_text(const Graph& graph, NodeId id);

/// Shapes for the inputs. Open extents come from `sizes`, as of tn_dataset_sizes(), or are guessed.
std::vector<Shape> example_shapes(const Graph& model, const Dict& sizes = {});

/// It is the thread's builder, in inference mode, for as long as it lives.
class Probe {
 public:
  Probe(const Graph& model, const std::vector<Shape>& input_shapes);

  /// A symbol, a variable or data; empty until its node has been issued.
  const Tensor& operator[](ValueId id) const { return values_[id]; }

  Tensors operands(NodeId id) const;
  void issue(NodeId id) { issue(id, operands(id), model_.node(id).attrs()); }
  void issue(NodeId id, const Tensors& inputs, const Dict& attrs);

 private:
  const Graph& model_;
  ModeScope inference_;
  Simplifier simplifier_;
  Tensors values_;
};

}  // namespace tenon::core
