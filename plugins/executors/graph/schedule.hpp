// The order in which tasks run.
#pragma once

#include "tasks.hpp"

namespace tenon::planner {

struct Schedule {
  /// A task may come more than once. A read is of what was last written.
  std::vector<TaskId> order;
  /// So many come first, and run again only after a variable was assigned from outside.
  size_t prologue = 0;
};

/// Whether invariant tasks form a prologue, whose results are kept, or run each time.
enum class Hoisting { off, on };

/// The graph's own order, except that a task which frees as much as it takes runs as soon as it
/// can. That is how a weight is updated, and its gradient freed, in the midst of the backward pass.
Schedule make_schedule(const TaskGraph& graph, Hoisting hoisting);

/// For each step and each of its outputs, the last step that reads it; or the step itself.
std::vector<std::vector<size_t>> last_reads(const TaskGraph& graph, std::span<const TaskId> order);

}  // namespace tenon::planner
