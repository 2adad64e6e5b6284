// The order in which tasks run.
#pragma once

#include "tasks.hpp"

namespace tenon::planner {

struct Schedule {
  /// The invariant tasks come first, and run again only after a variable was assigned from outside.
  std::vector<TaskId> order;
  size_t prologue = 0;
};

/// The graph's own order, except that a task which frees as much as it takes runs as soon as it
/// can. That is how a weight is updated, and its gradient freed, in the midst of the backward pass.
Schedule make_schedule(const TaskGraph& graph);

}  // namespace tenon::planner
