// The settings `execution` and `stop_at`, for a local executor.
//
// Both are done with observations, which no group or schedule crosses: one after each node keeps
// the nodes apart and in order, and shows its results to be checked.
#pragma once

#include "claims.hpp"

namespace tenon {

class Discipline {
 public:
  /// As tn_executor.load has them.
  explicit Discipline(const Dict& settings);

  bool is_sequential() const { return is_sequential_; }

  /// Specialises the model for these inputs, and shares out its nodes. It notes the nodes that it
  /// will check, so each result needs a copy of its own.
  ClaimedGraph claim(const Graph& model, std::span<const Tensor> inputs, const Backends& backends,
                     Grouping grouping = Grouping::as_claimed);

  /// Calls `work` with a run whose observer also makes the checks.
  template <class Work>
  void enforce(const tn_run& run, Work work) const {
    if (!is_sequential_) return work(run);
    Checks checks{*this, run};
    work(checks.watched());
  }

  /// Whether an observation is one of those that claim() adds.
  static bool owns(int64_t point) { return point < first_point / 2; }

 private:
  static constexpr int64_t first_point = INT64_MIN;

  struct Checks {
    tn_run watched();
    const Discipline& discipline;
    const tn_run& run;
  };

  Graph with_observations(const Graph& specialized);
  void inspect(int64_t point, const Tensor& result) const;

  bool is_sequential_ = false;
  bool stops_at_nan_ = false;
  bool stops_at_infinity_ = false;
  std::vector<std::string> culprits_;  ///< by point: what to call the node
};

}  // namespace tenon
