// A trainer's settings, checked and typed. c/trainer.h says what they mean.
#pragma once

#include <optional>
#include <tenon/dict.hpp>

namespace tenon::core {

struct Settings {
  explicit Settings(const Dict& stated);

  std::string loss;  ///< empty: from the labels
  std::string loss_on;
  std::string optimizer;
  double rate;
  double momentum;
  double weight_decay;
  std::string schedule;
  int64_t warmup;
  double clip_norm;  ///< 0: none
  bool frozen_batch_norm;
  int64_t batch_size;
  int64_t accumulate;
  std::vector<std::string> freeze;
  std::vector<std::string> train_only;
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;
  bool shuffle;
  bool drop_last;
  double eval_split;
  uint64_t bucket_bytes;
  double rank_timeout;
  std::string common;  ///< as text, those that the ranks of a job must agree on

  /// What the schedule makes of the rate at a step, from 0, of `total`.
  double rate_factor(int64_t step, int64_t total) const;
};

}  // namespace tenon::core
