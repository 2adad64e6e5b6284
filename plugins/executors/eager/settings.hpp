// The runtime's options, as the eager executor acts on them.
#pragma once

#include <tenon/runtime.hpp>

namespace tenon::eager {

struct Settings {
  explicit Settings(RuntimeRef runtime);

  int64_t async_level;
  bool catches_failures;
  bool host_compute;
  bool drops;
  bool samples;
  uint64_t budget;     ///< 0: none
  bool evicts;         ///< by itself
  bool records;        ///< each op, so that it can be computed again
  uint64_t threshold;  ///< 0: none
  uint64_t least_evicted;
  uint64_t most_recomputations;

  /// The lower of the budget and the threshold; 0 if there is neither.
  uint64_t limit() const {
    return budget && (!threshold || budget < threshold) ? budget : threshold;
  }
};

}  // namespace tenon::eager
