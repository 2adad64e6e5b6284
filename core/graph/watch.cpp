#include "graph/watch.hpp"

#include "arguments.hpp"

namespace tenon::core {

Watch::Watch(const tn_run_request& request) : request_(request) {
  require(request.timeout_ms >= 0, "a timeout of ", request.timeout_ms, " ms makes no sense");
}

double Watch::elapsed_us() const {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start_)
      .count();
}

void Watch::check() {
  is_cancelled_ =
      is_cancelled_ || (request_.is_cancelled && request_.is_cancelled(request_.context));
  if (is_cancelled_) fail(TN_CANCELLED, "the run was cancelled");
  if (request_.timeout_ms > 0 && elapsed_us() >= 1e3 * request_.timeout_ms)
    fail(TN_CANCELLED, "the run passed its deadline of ", request_.timeout_ms, " ms");
}

void Watch::attend(tn_run& run, bool updates) {
  if (!may_stop() && !request_.timings) return;
  program_start_us_ = elapsed_us();
  check();
  run.watcher = this;
  if (request_.timings) {
    run.timed = [](void* self, const tn_timing* timing) {
      return guard([&] { static_cast<Watch*>(self)->add(received(timing, "the timing")); });
    };
  }
  if (!may_stop() || updates) return;
  run.poll = [](void* self) { return guard([&] { static_cast<Watch*>(self)->check(); }); };
  if (request_.timeout_ms > 0) run.timeout_ms = request_.timeout_ms - program_start_us_ / 1e3;
}

void Watch::add(const tn_timing& timing) {
  nodes_.emplace_back(or_empty(timing.node));
  kernels_.emplace_back(or_empty(timing.kernel));
  shapes_.emplace_back(or_empty(timing.shapes));
  starts_.push_back(program_start_us_ + timing.start_us);
  durations_.push_back(timing.duration_us);
  flops_.push_back(timing.flops);
  bytes_.push_back(timing.bytes);
}

Dict Watch::timings() const {
  return Dict::of("nodes", nodes_, "kernels", kernels_, "shapes", shapes_, "start_us", starts_,
                  "duration_us", durations_, "flops", flops_, "bytes", bytes_);
}

}  // namespace tenon::core
