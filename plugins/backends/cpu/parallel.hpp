// Sharing work among threads. Kernels do their arithmetic inside these calls, even with one worker,
// since they also flush denormal numbers to zero while the body runs.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <numeric>

namespace tenon::cpu {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t step) { return ceil_div(a, step) * step; }

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// One of `parts` nearly equal pieces of [0, count), cut at multiples of `step`.
constexpr Range share(int64_t count, int64_t part, int64_t parts, int64_t step = 1) {
  const int64_t steps = ceil_div(count, step);
  return {std::min(count, steps * part / parts * step),
          std::min(count, steps * (part + 1) / parts * step)};
}

/// Into how many parts to cut each of `tasks` equal tasks, so that no worker is idle for long.
constexpr int64_t parts_per_task(int64_t tasks, int workers) {
  return tasks >= 4 * int64_t{workers} ? 1 : workers / std::gcd(tasks, workers);
}

/// Calls body(row, columns) for each row's part of a range of a matrix with `width` columns.
template <class Body>
void for_each_row(Range range, int64_t width, const Body& body) {
  for (int64_t next = range.begin; next < range.end;) {
    const Range columns{next % width, std::min(width, next % width + range.end - next)};
    body(next / width, columns);
    next += columns.size();
  }
}

namespace detail {
void run_workers(int workers, void (*call)(const void* body, int worker), const void* body);
}

/// Calls body(worker) once for each worker. There may be fewer threads than workers, so none may
/// wait for another. Of their exceptions, the lowest worker's is thrown when all have finished.
template <class Body>
void parallel(int workers, const Body& body) {
  detail::run_workers(
      workers, [](const void* erased, int worker) { (*static_cast<const Body*>(erased))(worker); },
      &body);
}

/// Calls body(range, worker) with each worker's share of [0, count), which may be empty. The shares
/// are fixed, so partial sums that are kept by worker are the same in every run.
template <class Body>
void parallel_for(int workers, int64_t count, const Body& body) {
  parallel(workers, [&](int worker) { body(share(count, worker, workers), worker); });
}

/// Calls body(task, worker) for each task in [0, count), on whichever worker is free. That evens
/// out unequal tasks and threads; a task's result must not depend on its worker.
template <class Body>
void parallel_tasks(int workers, int64_t count, const Body& body) {
  std::atomic<int64_t> next = workers;
  parallel(workers, [&](int worker) {
    for (int64_t task = worker; task < count; task = next.fetch_add(1, std::memory_order_relaxed)) {
      body(task, worker);
    }
  });
}

}  // namespace tenon::cpu
