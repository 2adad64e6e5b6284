// Taking a trainer's steps: a program for each shape of batch, and the events within a step.
#pragma once

#include <chrono>
#include <map>

#include "graph/paths.hpp"
#include "training/step.hpp"

namespace tenon::core {

class Stepper {
 public:
  struct Prepared {
    StepGraph step;
    LoadedProgram program;
    Graph path;  ///< its address is in the key
  };

  Stepper(tn_trainer& trainer, Objective objective);

  const Objective& objective() const { return objective_; }

  /// Plans the step for batches like this one, unless it has. A few dozen plans are kept.
  std::shared_ptr<const Prepared> prepare(const Batch& example);

  /// Whether the step for such a batch depends on its values, and is to be prepared for each.
  bool needs_values(const Batch& example);
  /// The nodes that have made it so.
  const std::vector<std::string>& data_dependent_nodes() { return paths().askers(); }

  /// The executor's, as things stand now.
  Dict report(const Prepared& prepared, const Batch& example) const {
    return prepared.program.plan(inputs_for(example));
  }

  /// Where the first step's time counts from.
  void start_clock() { last_step_ended_ = Clock::now(); }

  /// Takes in one batch of a step, of the event's rows and at its learning rate.
  void run(const Prepared& prepared, const Batch& batch, const tn_training_event& event);
  int64_t batches_in_step() const { return batches_; }
  double latest_loss() const { return latest_loss_; }
  /// After the step's last batch. Fills in the event's rows, loss and time, and tells of it.
  void finish_step(tn_training_event& event);

  /// Beside the optimizer's.
  uint64_t state_bytes() const { return sums_.bytes(); }

 private:
  using Clock = std::chrono::steady_clock;

  bool accumulates() const;
  StepParts parts();
  Paths& paths();
  Tensors inputs_for(const Batch& batch) const;
  Tensors perform(const Prepared& prepared, const Tensors& inputs, const tn_training_event& event);

  tn_trainer& trainer_;
  Objective objective_;
  tn_mode mode_;
  Tensor rate_, number_, terms_;
  std::optional<Paths> paths_;
  size_t listener_count_ = 0;  ///< when the paths were begun
  std::map<std::string, std::shared_ptr<const Prepared>> prepared_;
  GradientSums sums_;
  Prepared update_;  ///< from the sums
  // Of the step in hand.
  int64_t batches_ = 0;
  int64_t rows_ = 0;
  double latest_loss_ = 0;
  double loss_sum_ = 0;
  double term_count_ = 0;
  Clock::time_point last_step_ended_ = Clock::now();
};

}  // namespace tenon::core
