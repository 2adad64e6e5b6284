// What stands behind a trainer's handle.
#pragma once

#include "training/cancellation.hpp"
#include "training/stepper.hpp"

struct tn_trainer {
  tn_trainer(tn_graph* graph, const tenon::Dict& stated);

  const tenon::Graph model;
  const tenon::core::Settings settings;
  const int64_t seed;
  const std::string collector;
  const tenon::Tensor random_state;
  const tenon::Instance<tn_executor> executor;
  tenon::core::Optimizer optimizer{settings};
  tenon::core::Listeners listeners;
  tenon::core::Cancellation cancellation;
  double rate;
  bool stop = false;
  // Over all calls of fit and step, which go on from one another.
  int64_t updates = 0;
  int64_t epochs_begun = 0;
  std::optional<tenon::core::Stepper> own_batches;  ///< for tn_trainer_step()
};
