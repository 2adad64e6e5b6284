// From claimed groups to tasks: prepares each kernel, and gives it the layouts that it asks for.
#pragma once

#include "common/execution/claims.hpp"
#include "tasks.hpp"

namespace tenon::planner {

TaskGraph compile(const ClaimedGraph& claimed, const Backends& backends);

}  // namespace tenon::planner
