#include "profile.hpp"

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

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

void Profile::add(const Work& work, Clock::time_point start) {
  const Clock::time_point end = Clock::now();
  using Microseconds = std::chrono::duration<double, std::micro>;
  Total& total = totals_[work.name];
  ++total.calls;
  total.seconds += std::chrono::duration<double>(end - start).count();
  total.flops += work.flops;
  total.bytes += static_cast<double>(work.bytes_moved);
  if (events_.size() < most_events)
    events_.push_back({work.name, work.label, work.shapes, Microseconds(start - origin_).count(),
                       Microseconds(end - start).count()});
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

  auto events = nlohmann::json::array();
  for (const Event& event : events_) {
    events.push_back({{"name", event.name},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", event.start},
                      {"dur", event.duration},
                      {"args", {{"node", event.label}, {"inputs", event.shapes}}}});
  }
  const std::string text = nlohmann::json{{"traceEvents", std::move(events)}}.dump(
      -1, ' ', false, nlohmann::json::error_handler_t::replace);
  AtomicFile file(path_);
  file.write(text.data(), text.size());
  file.commit();
}

}  // namespace tenon
