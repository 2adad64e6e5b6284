// What is worth knowing before a model is fine-tuned, though it trains anyway.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

/// Logs each. `trained` are the weights that will change.
void warn_before_training(const Graph& model, const Tensors& trained);

}  // namespace tenon::core
