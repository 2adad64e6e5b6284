// Time by kernel, for the option `profile`.
#pragma once

#include <chrono>
#include <map>
#include <tenon/runtime.hpp>

namespace tenon {

class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  struct Work {
    const std::string &name, &label, &shapes;
    double flops;
    uint64_t bytes_moved;
  };

  /// Fails now if the file plainly cannot be written.
  Profile(RuntimeRef runtime, std::string path);
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  /// Logs a table by kernel, and writes a Chrome trace.
  ~Profile();

  /// For work that has just ended.
  void add(const Work& work, Clock::time_point start);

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

  void report() const;

  RuntimeRef runtime_;
  std::string path_;
  Clock::time_point origin_ = Clock::now();
  std::map<std::string, Total> totals_;
  std::vector<Event> events_;
};

}  // namespace tenon
