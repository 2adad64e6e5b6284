#include "options/core_options.hpp"

#include <sched.h>

#include <fstream>
#include <tenon/plugin/registrar.hpp>

namespace tenon::core {
namespace {

// A container's quota limits the cores as surely as the affinity mask does.
int64_t usable_cores() {
  cpu_set_t set;
  int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return cores;
}

}  // namespace

void declare_core_options(OptionRegistry& registry) {
  const std::string cores = cat(usable_cores());
  const Option options[] = {
      {"allocator", TN_OPTION_STRING, "caching", "The allocator of each device"},
      {"backend", TN_OPTION_STRING, nullptr,
       "Backends to ask before cpu and reference, with ; between them"},
      {"collector", TN_OPTION_STRING, "tape", "The gradient collector"},
      {"executor", TN_OPTION_STRING, "graph", "The executor"},
      {"log_level", TN_OPTION_STRING, "info", "The least that is logged", 0,
       "debug|info|warning|error"},
      {"memory_budget", TN_OPTION_SIZE, nullptr, "The most tensor memory that each device may hold",
       TN_OPTION_POSITIVE},
      {"profile", TN_OPTION_STRING, nullptr,
       "A file for a Chrome trace of the kernels; a table by kernel is logged too"},
      {"seed", TN_OPTION_INT, "0", "The seed of initial weights, shuffling and dropout"},
      {"threads", TN_OPTION_INT, cores.c_str(),
       "Threads for a kernel; by default the cores that the process may use", TN_OPTION_POSITIVE},
  };
  for (const Option& option : options) {
    registry.declare(option.to_c(), option.name);
    registry.get(option.name);
  }
}

}  // namespace tenon::core
