// Time by task, for the option `profile`.
#pragma once

#include <chrono>
#include <map>

#include "tasks.hpp"

namespace tenon::planner {

class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  void add(const Task& task, Clock::time_point start, Clock::time_point end);
  /// Logs a table by kernel, and writes a Chrome trace.
  void report(RuntimeRef runtime, const std::string& path) const;

 private:
  struct Total {
    uint64_t calls = 0;
    double seconds = 0;
    double flops = 0;
    double bytes = 0;
  };
  struct Event {
    std::string name, label, shapes;
    double start, duration;  ///< in microseconds
  };

  Clock::time_point origin_ = Clock::now();
  std::map<std::string, Total> totals_;
  std::vector<Event> events_;
};

}  // namespace tenon::planner
