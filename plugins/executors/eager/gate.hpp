// The one lock on an eager executor's state.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace tenon::eager {

/// A mutex that knows its holder, since allocators and kernels can call back into the executor.
class Gate {
 public:
  void lock() {
    mutex_.lock();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  void unlock() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  bool is_mine() const {
    return holder_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

  /// Lets other threads in while `work`, which does not throw, takes its time.
  template <class Work>
  auto open_during(Work work) {
    unlock();
    auto result = work();
    lock();
    return result;
  }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace tenon::eager
