// When a runtime's memory is collected: on demand, every so many calls, or by a thread.
#pragma once

#include <array>
#include <chrono>
#include <mutex>
#include <tenon/handle.hpp>
#include <thread>

namespace tenon::core {

class Collections {
 public:
  explicit Collections(tn_runtime* runtime) : runtime_(runtime) {}

  void run() noexcept;
  bool occasionally() noexcept;

  tn_gc_settings settings() const;
  void configure(const tn_gc_settings& settings);
  tn_gc_statistics statistics() const;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t averaged_calls = 100;

  Clock::duration window() const;
  void trim() noexcept;
  void run_periodically(const std::stop_token& stop);

  tn_runtime* runtime_;
  mutable std::mutex mutex_;
  tn_gc_settings settings_{sizeof(tn_gc_settings), 5, 100, 0, 0};
  uint64_t calls_ = 0;
  uint64_t collections_ = 0;
  Clock::time_point last_;
  int64_t last_time_ms_ = 0;
  std::array<Clock::time_point, averaged_calls> call_times_;  ///< a ring
  uint64_t timed_calls_ = 0;

  std::mutex configuring_;
  std::jthread thread_;  ///< holds no reference to the runtime, which stops it first
};

}  // namespace tenon::core
