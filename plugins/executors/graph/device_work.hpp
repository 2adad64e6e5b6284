// What a run has given to devices and has not waited for yet.
#pragma once

#include "tasks.hpp"

namespace tenon::planner {

class DeviceWork {
 public:
  struct Failure {
    tn_error* error = nullptr;   ///< the receiver's to release
    const Task* task = nullptr;  ///< to blame, if that is known
  };

  /// `streams` go by device, and outlive this.
  explicit DeviceWork(const std::vector<Stream>& streams)
      : streams_(streams), is_busy_(streams.size()) {}

  /// Work that fails only if the whole device does.
  void add(DeviceId device) { is_busy_[device] = true; }
  /// Work that the stream has just been given, and that may fail.
  void watch(const Stream& stream, const Task* task);

  // Each waits for all that it should, whatever fails, and gives the first failure.
  Failure wait_for_watched();
  Failure wait_for_all();

 private:
  struct Watched {
    const Task* task;
    Handle<tn_event> event;
  };

  const std::vector<Stream>& streams_;
  std::vector<bool> is_busy_;
  std::vector<Watched> watched_;
};

}  // namespace tenon::planner
