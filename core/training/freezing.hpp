// Which weights the settings `freeze` and `train_only` hold still.
#pragma once

#include <tenon/graph.hpp>
#include <unordered_set>

#include "training/settings.hpp"

namespace tenon::core {

using WeightSet = std::unordered_set<const tn_tensor*>;

/// Fails for a glob that matches nothing.
WeightSet frozen_weights(const Graph& model, const Settings& settings);

}  // namespace tenon::core
