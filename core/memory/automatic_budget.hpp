// What memory_budget=auto stands for.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::core {

/// The least of the memory available and the limits of the process's cgroups, less what lies
/// outside the count. /proc and /sys are looked for under `root`.
uint64_t automatic_budget(const std::string& root = "");

}  // namespace tenon::core
