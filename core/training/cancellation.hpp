// A request to stop, from any thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <tenon/error.hpp>

namespace tenon::core {

class Cancellation {
 public:
  void request() {
    const std::lock_guard lock(mutex_);
    requested_ = true;
    changed_.notify_all();
  }

  void throw_if_requested() const {
    if (requested_) fail(TN_CANCELLED, "cancelled");
  }

  /// Whether it was requested by the end of the wait.
  bool wait(double milliseconds) {
    constexpr double year = 365 * 24 * 3600e3;  // longer ones would overflow the clock
    if (!(milliseconds > 0)) return requested_;
    std::unique_lock lock(mutex_);
    return changed_.wait_for(
        lock, std::chrono::duration<double, std::milli>(std::min(milliseconds, year)),
        [&] { return requested_.load(); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> requested_ = false;
};

}  // namespace tenon::core
