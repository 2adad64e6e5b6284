// Lowering follows one path through a model's branches and loops. Those that its data decide are
// saved by lowering every path, and choosing among the results with If nodes.
#pragma once

#include <functional>
#include <tenon/graph.hpp>

namespace tenon::onnx {

/// How each condition that depends on the inputs turns out, in the order in which they are met.
using Answers = std::vector<bool>;

/// As far as some answers lead: the whole model, or else what computes the next condition.
struct Stage {
  Graph graph;
  bool is_question = false;
};

/// Specialised for inputs like these. What depends on the weights alone is computed now.
Stage follow(const Graph& model, std::span<const Tensor> examples, const Answers& answers);

/// One graph for all paths. One that fails, as past an assertion that does not hold, is left out
/// with a warning. Fails with TN_UNSUPPORTED if there are too many.
Graph with_branches(const std::function<Stage(const Answers&)>& lower);

}  // namespace tenon::onnx
