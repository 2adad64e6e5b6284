#include "profile.hpp"

#include <algorithm>
#include <cstdio>
#include <tenon/session.hpp>

#include "common/atomic_file.hpp"

namespace tenon {
namespace {

// The table counts every call; a viewer can do little with more events than these.
constexpr size_t most_events = 50'000;

}  // namespace

Profile::Profile(RuntimeRef runtime, std::string path) : runtime_(runtime), path_(std::move(path)) {
  const AtomicFile trial(path_);
}

Profile::~Profile() {
  tn_error* error = guard([&] { report(); });
  if (error) tn_log(runtime_.get(), TN_LOG_ERROR, tn_error_message(error));
  tn_error_release(error);
}

void Profile::add(const tn_timing& timing, Clock::time_point origin) {
  Total& total = totals_[timing.kernel];
  ++total.calls;
  total.seconds += timing.duration_us / 1e6;
  total.flops += timing.flops;
  total.bytes += timing.bytes;
  if (nodes_.size() == most_events) return;
  nodes_.emplace_back(timing.node);
  kernels_.emplace_back(timing.kernel);
  shapes_.emplace_back(timing.shapes);
  starts_.push_back(std::chrono::duration<double, std::micro>(origin - origin_).count() +
                    timing.start_us);
  durations_.push_back(timing.duration_us);
  flops_.push_back(timing.flops);
  bytes_.push_back(timing.bytes);
}

void Profile::report() const {
  if (totals_.empty()) return;
  std::vector<std::pair<std::string, Total>> rows(totals_.begin(), totals_.end());
  std::sort(rows.begin(), rows.end(),
            [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
  double seconds = 0;
  for (const auto& row : rows) seconds += row.second.seconds;

  std::string table = "time by kernel\n        ms      %    calls  GFLOP/s     GB/s  kernel";
  for (const auto& [name, total] : rows) {
    char figures[128];
    const double giga = 1e9 * std::max(total.seconds, 1e-9);
    std::snprintf(figures, sizeof figures, "\n%10.2f %6.1f %8.0f %8.1f %8.1f  ",
                  1e3 * total.seconds, 100 * total.seconds / seconds,
                  static_cast<double>(total.calls), total.flops / giga, total.bytes / giga);
    table += figures + name;
  }
  runtime_.log(TN_LOG_INFO, table);

  const std::string text =
      Timings{Dict::of("nodes", nodes_, "kernels", kernels_, "shapes", shapes_, "start_us", starts_,
                       "duration_us", durations_, "flops", flops_, "bytes", bytes_)}
          .chrome_trace();
  AtomicFile file(path_);
  file.write(text.data(), text.size());
  file.commit();
}

}  // namespace tenon
