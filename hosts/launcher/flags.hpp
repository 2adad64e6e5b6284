// Every flag, in the groups that the commands share and that --help shows.
#pragma once

#include <vector>

namespace tenon::launcher {

struct Flag {
  const char* name;
  const char* value;  ///< what --help calls its value; null for a switch
  const char* help;
  /// The runtime option or trainer setting that it stands for, if any. A switch gives "1", unless
  /// its name starts with "no-".
  const char* option = nullptr;
  const char* setting = nullptr;
};

struct FlagGroup {
  const char* title;
  std::vector<Flag> flags;
};

extern const FlagGroup data_flags;
extern const FlagGroup loss_flags;
extern const FlagGroup training_flags;
extern const FlagGroup tuning_flags;
extern const FlagGroup checkpoint_flags;
extern const FlagGroup run_flags;
extern const FlagGroup report_flags;
extern const FlagGroup runtime_flags;
extern const FlagGroup general_flags;

}  // namespace tenon::launcher
