// Timing the kernels of one run, for its caller and for the option `profile`.
#pragma once

#include <optional>

#include "profile.hpp"

namespace tenon {

class Stopwatch {
 public:
  using Clock = Profile::Clock;

  /// Make it as the run begins.
  Stopwatch(std::optional<Profile>& profile, const tn_run& run)
      : profile_(profile ? &*profile : nullptr),
        timed_(run.timed),
        watcher_(run.watcher),
        origin_(now()) {}

  bool is_on() const { return profile_ || timed_; }
  /// Costs nothing while it is off.
  Clock::time_point now() const { return is_on() ? Clock::now() : Clock::time_point(); }

  struct Work {
    const std::string &kernel, &node, &shapes;
    double flops;
    uint64_t bytes_moved;
  };

  /// For work that has just ended.
  void add(const Work& work, Clock::time_point start) const {
    using Microseconds = std::chrono::duration<double, std::micro>;
    add({sizeof(tn_timing), work.node.c_str(), work.kernel.c_str(), work.shapes.c_str(),
         Microseconds(start - origin_).count(), Microseconds(Clock::now() - start).count(),
         work.flops, static_cast<double>(work.bytes_moved)});
  }
  /// For work that was timed elsewhere.
  void add(const tn_timing& timing) const {
    if (profile_) profile_->add(timing, origin_);
    if (timed_) check(timed_(watcher_, &timing));
  }

 private:
  Profile* profile_;
  decltype(tn_run::timed) timed_;
  void* watcher_;
  Clock::time_point origin_;
};

}  // namespace tenon
