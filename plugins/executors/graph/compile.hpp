// From claimed groups to tasks: prepares each kernel, and gives it the layouts that it asks for.
#pragma once

#include "common/execution/claims.hpp"
#include "tasks.hpp"

namespace tenon::planner {

/// Each input lies on its one of `input_devices`. A variable is given a home: the device that
/// computes its next value, or else the first that reads it.
TaskGraph compile(const ClaimedGraph& claimed, const Backends& backends,
                  std::span<const DeviceId> input_devices);

}  // namespace tenon::planner
