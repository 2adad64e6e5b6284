// Time by kernel, for the option `profile`.
#pragma once

#include <chrono>
#include <map>
#include <tenon/runtime.hpp>

namespace tenon {

class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  /// Fails now if the file plainly cannot be written.
  Profile(RuntimeRef runtime, std::string path);
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  /// Logs a table by kernel, and writes a Chrome trace.
  ~Profile();

  /// `origin` is what the timing's start is counted from.
  void add(const tn_timing& timing, Clock::time_point origin);

 private:
  struct Total {
    uint64_t calls = 0;
    double seconds = 0;
    double flops = 0;
    double bytes = 0;
  };

  void report() const;

  RuntimeRef runtime_;
  std::string path_;
  Clock::time_point origin_ = Clock::now();
  std::map<std::string, Total> totals_;
  // By event.
  std::vector<std::string> nodes_, kernels_, shapes_;
  std::vector<double> starts_, durations_, flops_, bytes_;
};

}  // namespace tenon
