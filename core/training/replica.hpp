// Keeping one rank's copy of a trainer's state the same as the others'. The weights stay so by
// themselves, since all ranks make the same update from the same sums.
#pragma once

#include <map>
#include <unordered_set>

#include "training/buckets.hpp"

namespace tenon::core {

/// A collective: fails unless this rank has rank 0's model and settings.
void expect_same_job(tn_trainer& trainer);

class Replica {
 public:
  /// Of a step's batches: on this rank, or on all.
  struct Totals {
    double loss_sum = 0;  ///< weighted by terms
    double terms = 0;
    int64_t rows = 0;
    double rate = 0;  ///< rank 0's
  };

  explicit Replica(tn_trainer& trainer);

  GradientBuckets& buckets() { return buckets_; }
  const GradientBuckets& buckets() const { return buckets_; }

  /// A collective: takes over rank 0's state.
  void join();
  /// The same for its weights alone.
  void join_weights();

  /// Before each batch that this rank has rows of, with its graph and the weights that it trains.
  void begin_batch(const Graph& step, const Tensors& trained);
  /// A collective: makes the totals those of all ranks, completes the buckets' sums and averages
  /// the running statistics. Returns the weights that have a gradient on any rank.
  Tensors end_step(Totals& totals);
  /// After a failure: takes back what the batches of the step in hand did to the state.
  void abandon_step();

 private:
  void begin_step(size_t weight_count);
  void copy_from_first_rank(const Tensor& variable);
  void join_optimizer();
  /// `rows` has, for each of variables_, the rows from which the ranks together have updated it.
  void average_statistics(std::span<const double> rows, int64_t own_rows);
  int64_t draws() const;
  void set_draws(int64_t count) const;

  tn_trainer& trainer_;
  Team& team_;
  GradientBuckets buckets_;
  Tensors variables_;  ///< the model's
  std::unordered_map<const tn_tensor*, size_t> numbers_;
  // Of the step in hand.
  bool has_begun_ = false;
  int64_t draws_before_ = 0;
  std::unordered_set<const tn_tensor*> trained_;
  std::map<size_t, std::vector<double>> statistics_before_;  ///< by the variable's number
};

}  // namespace tenon::core
