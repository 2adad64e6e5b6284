#include "memory/automatic_budget.hpp"

#include <algorithm>
#include <fstream>
#include <tenon/error.hpp>

namespace tenon::core {
namespace {

constexpr uint64_t unlimited = UINT64_MAX;
/// For code, plans and the libraries' own buffers.
constexpr uint64_t allowance = 96 << 20;

uint64_t available_memory(const std::string& root) {
  std::ifstream file(root + "/proc/meminfo");
  uint64_t kibibytes = 0;
  for (std::string word; file >> word;) {
    if (word == "MemAvailable:" && file >> kibibytes) return kibibytes << 10;
  }
  return unlimited;
}

/// Every ancestor's limit binds too. In a container the group's own path may not exist, and the
/// mount's root stands for it.
uint64_t limit_of(const std::string& mount, std::string group, const char* file) {
  uint64_t least = unlimited;
  while (true) {
    if (uint64_t limit = 0; std::ifstream(cat(mount, group, '/', file)) >> limit)
      least = std::min(least, limit);
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return least;
    group.erase(slash);
  }
}

/// Lines read ID:CONTROLLERS:PATH, with no controllers in version 2.
uint64_t cgroup_limit(const std::string& root) {
  std::ifstream file(root + "/proc/self/cgroup");
  const std::string mount = root + "/sys/fs/cgroup";
  uint64_t least = unlimited;
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    if (controllers.empty()) {
      least = std::min(least, limit_of(mount, group, "memory.max"));
    } else if (cat(',', controllers, ',').find(",memory,") != std::string::npos) {
      least = std::min(least, limit_of(mount + "/memory", group, "memory.limit_in_bytes"));
    }
  }
  return least;
}

}  // namespace

uint64_t automatic_budget(const std::string& root) {
  const uint64_t room = std::min(available_memory(root), cgroup_limit(root));
  if (room >> 60) fail(TN_IO, "cannot tell how much memory there is; give a size, such as 2GiB");
  if (room <= allowance) {
    fail(TN_OUT_OF_MEMORY, "the process may use only ", byte_text(room), ", and ",
         byte_text(allowance), " are set aside for what is not tensors; give a size");
  }
  return room - allowance;
}

}  // namespace tenon::core
