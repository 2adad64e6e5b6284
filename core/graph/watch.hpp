// What a caller asked of one run: when to stop it, and whether to time it. A run may go through
// several programs, and one watch follows it through them all.
#pragma once

#include <chrono>
#include <tenon/dict.hpp>

namespace tenon::core {

class Watch {
 public:
  explicit Watch(const tn_run_request& request);

  bool may_stop() const { return request_.is_cancelled || request_.timeout_ms > 0; }
  /// Fails with TN_CANCELLED if the run is to end, and from then on.
  void check();
  /// For a program that is about to run. One that updates variables is not stopped once it has
  /// begun, since it would leave some of them old and some new.
  void attend(tn_run& run, bool updates);

  /// As tn_run_request.timings has them.
  Dict timings() const;

 private:
  double elapsed_us() const;
  void add(const tn_timing& timing);

  const tn_run_request request_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_cancelled_ = false;
  double program_start_us_ = 0;
  std::vector<std::string> nodes_, kernels_, shapes_;
  std::vector<double> starts_, durations_, flops_, bytes_;
};

}  // namespace tenon::core
