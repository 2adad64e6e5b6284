// Taking a trainer's steps: a program for each shape of batch, and the events within a step.
#pragma once

#include <chrono>
#include <map>

#include "graph/execution.hpp"
#include "training/step.hpp"

namespace tenon::core {

class Stepper {
 public:
  struct Prepared {
    StepGraph step;
    LoadedProgram program;
  };

  Stepper(tn_trainer& trainer, Objective objective);

  const Objective& objective() const { return objective_; }

  /// Plans the step for batches like this one, unless it has. A few dozen plans are kept, and the
  /// result is valid until there are more.
  const Prepared& prepare(const Batch& example);

  /// The executor's, as things stand now.
  Dict report(const Prepared& prepared, const Batch& example) const {
    return prepared.program.plan(inputs_for(example));
  }

  /// Where the first step's time counts from.
  void start_clock() { last_step_ended_ = Clock::now(); }

  /// One update at the event's learning rate, with the events from TN_ON_FORWARD to
  /// TN_ON_ITERATION. It fills in the event's loss and time.
  void run(const Prepared& prepared, const Batch& batch, tn_training_event& event);

 private:
  using Clock = std::chrono::steady_clock;

  Tensors inputs_for(const Batch& batch) const;

  tn_trainer& trainer_;
  Objective objective_;
  Tensor rate_, number_;
  std::map<std::string, Prepared> prepared_;
  Clock::time_point last_step_ended_ = Clock::now();
};

}  // namespace tenon::core
