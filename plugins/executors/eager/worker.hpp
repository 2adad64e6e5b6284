// The thread that drives a machine, behind a bounded queue. Calls are made with the gate held.
#pragma once

#include <condition_variable>
#include <functional>
#include <variant>

#include "machine.hpp"

namespace tenon::eager {

class Worker {
 public:
  /// A function must not throw.
  using Command = std::variant<Job, std::function<void()>>;
  /// Commands are numbered from 1.
  using Ticket = uint64_t;

  Worker(Machine& machine, size_t capacity) : machine_(machine), capacity_(capacity) {}
  /// Finishes the queue. The gate must not be held.
  ~Worker();

  /// Waits while the queue is full.
  Ticket post(Command command);
  /// Runs it after all that is queued, and throws what it throws.
  void call(const std::function<void()>& function);
  void wait_for(Ticket ticket);
  /// Waits for all that is queued, and for the devices.
  void finish();

  bool is_idle() const { return done_ == posted_ && !machine_.is_device_busy(); }
  /// The one call that needs no gate.
  bool is_this_thread() const;

 private:
  void serve();

  Machine& machine_;
  const size_t capacity_;
  std::deque<Command> queue_;
  Ticket posted_ = 0;
  Ticket done_ = 0;
  Ticket awaited_ = UINT64_MAX;  ///< the first that anyone waits for
  bool is_serving_ = false;
  bool is_leaving_ = false;
  std::condition_variable_any work_, progress_;
  std::thread thread_;
};

}  // namespace tenon::eager
