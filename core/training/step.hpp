// One training step as one graph: forward, loss, backward and update.
#pragma once

#include "training/listeners.hpp"
#include "training/objective.hpp"
#include "training/optimizer.hpp"

namespace tenon::core {

struct StepGraph {
  /// Takes the batch, the rate (float32) and the step's number (int64, from 1), and gives the loss.
  /// An observation's point is the type of its event.
  Graph graph;
  Tensors trained;
  int64_t classes = 0;
  // The names of what the observations show.
  std::vector<std::string> activations;
  std::vector<std::string> gradients;
};

struct StepParts {
  const Graph& model;
  const Objective& objective;
  Optimizer& optimizer;
  const Listeners& listeners;
  const std::string& collector;  ///< its spec
  const tn_mode& mode;
};

/// For batches like `example`.
StepGraph build_step(const StepParts& parts, const Batch& example);

}  // namespace tenon::core
