// The one training loop.
#pragma once

#include "training/evaluation.hpp"
#include "training/trainer.hpp"

namespace tenon::core {

/// One call of tn_trainer_fit().
class Fit {
 public:
  /// Plans every step that the run will take, so that what cannot be done is known before the
  /// first.
  Fit(tn_trainer& trainer, const tn_dataset* dataset, const tn_dataset* held_out);
  Fit(const Fit&) = delete;
  Fit& operator=(const Fit&) = delete;
  ~Fit();

  /// That of tn_trainer_plan().
  Dict report() const;
  void run();

 private:
  const Stepper::Prepared& usual() const { return *prepared_.at(batch_size_); }
  int64_t trained_elements() const;
  void prepare(int64_t rows);

  void start();
  bool is_over() const { return trainer_.stop || at_.iteration >= event_.total_iterations; }
  void run_epoch();
  void run_step(std::span<const int64_t> rows);
  void end_epoch();
  /// Both let listeners take the state first.
  void pause();
  void stop_if_cancelled();

  tn_training_event event(uint64_t type, const Dict& figures = {}) const;
  void notify(uint64_t type, const Dict& figures = {}) const;
  void notify_of_last_pause() const;
  void announce_end();

  tn_trainer& trainer_;
  const Settings& settings_;
  Position& at_;
  RuntimeRef runtime_;
  BatchReader data_;
  Stepper stepper_;
  int64_t batch_size_;
  int64_t rows_per_step_ = 0;
  int64_t rows_per_epoch_ = 0;
  std::map<int64_t, std::shared_ptr<const Stepper::Prepared>>
      prepared_;         ///< by the rows in a batch
  bool varies_ = false;  ///< each batch has a step of its own, and those serve only for the report
  std::optional<Evaluation> evaluation_;
  Dict report_;
  tn_training_event event_ = sized<tn_training_event>();
};

}  // namespace tenon::core
