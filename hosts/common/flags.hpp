// How a flag is declared, and those that every host takes.
#pragma once

#include <vector>

namespace tenon {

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

constexpr Flag backend_flag{"backend", "SPEC", "Computes the ops; repeats, first choice first"};
constexpr Flag allocator_flag{"allocator", "SPEC", "Manages memory", "allocator"};
constexpr Flag executor_flag{"executor", "SPEC", "Runs graphs", "executor"};
constexpr Flag importer_flag{"importer", "SPEC", "Reads the model (found from its content)"};
constexpr Flag threads_flag{"threads", "N", "Threads to compute with (all cores)", "threads"};

inline const FlagGroup general_flags{
    "General",
    {
        {"plugin", "FILE", "Loads this plugin too; repeats"},
        {"plugin-dir", "DIR", "Looks for plugins in this folder too; repeats"},
        {"set", "NAME=VALUE", "Sets an option that `tenon options` lists; repeats"},
        {"config", "FILE", "Reads flags from a file, one a line; the command line overrides it"},
        {"log-level", "LEVEL", "debug, info, warning or error (info)", "log_level"},
        {"help", nullptr, "Shows this text"},
    }};

}  // namespace tenon
