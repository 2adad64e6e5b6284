// A graph's file on its way to a server.
#pragma once

#include <tenon_serving.pb.h>

#include <atomic>
#include <future>
#include <tenon/memory.hpp>

#include "common/serving/channel.hpp"

namespace tenon::serving {

/// It has a thread and a connection of its own, and goes on when a run stops waiting for it.
/// Otherwise runs whose timeout is shorter than the sending would each begin it again.
class Delivery {
 public:
  Delivery(const Endpoint& to, v1::RegisterRequest request, Buffer file,
           std::chrono::system_clock::time_point deadline);
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  /// Breaks it off. The server may register the graph all the same.
  ~Delivery() { is_abandoned_ = true; }

  /// As Channel::call() ends, but this may be asked again.
  Reply await(const Patience& patience) const;
  /// It has ended, for a reason that may have passed.
  bool was_cut_off() const;

 private:
  std::atomic<bool> is_abandoned_ = false;
  std::shared_future<Reply> reply_;
};

}  // namespace tenon::serving
