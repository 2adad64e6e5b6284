// The launcher's flags, in the groups that the commands share and that --help shows.
#pragma once

#include "common/flags.hpp"

namespace tenon::launcher {

extern const FlagGroup data_flags;
extern const FlagGroup loss_flags;
extern const FlagGroup training_flags;
extern const FlagGroup tuning_flags;
extern const FlagGroup checkpoint_flags;
extern const FlagGroup rank_flags;
extern const FlagGroup planning_flags;
extern const FlagGroup run_flags;
extern const FlagGroup result_flags;
extern const FlagGroup execution_flags;
extern const FlagGroup conversion_flags;
extern const FlagGroup report_flags;
extern const FlagGroup runtime_flags;

}  // namespace tenon::launcher
