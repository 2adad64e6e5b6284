// Failures that have happened, and whether the thread that caused each has been told.
#pragma once

#include <deque>
#include <tenon/runtime.hpp>

namespace tenon::eager {

/// Unlike std::thread::id, never used twice.
using ThreadId = uint64_t;
ThreadId this_thread();

struct Fault {
  Error error;
  ThreadId thread;
  bool is_reported = false;

  [[noreturn]] void report() {
    is_reported = true;
    throw Error(error);
  }
};
using FaultPtr = std::shared_ptr<Fault>;

class Faults {
 public:
  void add(FaultPtr fault);
  /// Throws the calling thread's first that is not yet reported, and forgets its others.
  void report_first();

 private:
  std::deque<FaultPtr> unreported_;
};

}  // namespace tenon::eager
