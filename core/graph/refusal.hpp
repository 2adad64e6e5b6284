// Refusing a run that its budget cannot hold, with a figure that works.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

/// What the caller knows of the room's use, beyond the executor's report.
struct MemoryUse {
  uint64_t state_bytes = 0;  ///< the optimizer's part of the variables
  int64_t batch_rows = 0;    ///< 0 if it is not the caller's to choose
  bool is_training = false;
};

/// Fails if the report of a plan states a minimum above the budget; under the option
/// `memory_survey` it always does.
void check_budget(const Graph& model, const Dict& report, const MemoryUse& use = {});

}  // namespace tenon::core
