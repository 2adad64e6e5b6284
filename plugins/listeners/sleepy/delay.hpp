// How long one event is held up. The clock is the caller's; all times are in milliseconds.
#pragma once

#include <algorithm>
#include <thread>
#include <unordered_map>

namespace tenon::sleepy {

class Delay {
 public:
  Delay(double milliseconds, bool additive) : milliseconds_(milliseconds), additive_(additive) {}

  /// Calls wait(milliseconds), unless none are due. An additive delay takes off the time since it
  /// last ended on this thread.
  template <class Now, class Wait>
  void serve(Now&& now, Wait&& wait) {
    const auto last = ends_.find(std::this_thread::get_id());
    const double due = milliseconds_ - (last == ends_.end() ? 0 : now() - last->second);
    if (due > 0) wait(due);
    if (additive_) ends_[std::this_thread::get_id()] = now();
  }

 private:
  double milliseconds_;
  bool additive_;
  std::unordered_map<std::thread::id, double> ends_;
};

}  // namespace tenon::sleepy
