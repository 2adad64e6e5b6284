#include "device_work.hpp"

namespace tenon::planner {
namespace {

void keep_first(DeviceWork::Failure& first, tn_error* error, const Task* task) {
  if (first.error) {
    tn_error_release(error);
  } else if (error) {
    first = {error, task};
  }
}

}  // namespace

void DeviceWork::watch(const Stream& stream, const Task* task) {
  watched_.push_back({task, stream.record()});
}

DeviceWork::Failure DeviceWork::wait_for_watched() {
  Failure first;
  for (const auto& [task, event] : watched_) keep_first(first, tn_event_wait(event.get()), task);
  watched_.clear();
  return first;
}

DeviceWork::Failure DeviceWork::wait_for_all() {
  Failure first = wait_for_watched();
  for (DeviceId device = 0; device < is_busy_.size(); ++device) {
    if (!is_busy_[device]) continue;
    is_busy_[device] = false;
    keep_first(first, guard([&] { streams_[device].finish(); }), nullptr);
  }
  return first;
}

}  // namespace tenon::planner
