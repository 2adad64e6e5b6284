// The backend "test" behaves as a device does, and computes with the reference backend. The host
// cannot read its memory, which starts as NaNs. Its streams are threads that finish late, each by
// another margin, unless they are waited for. It fails on demand.
//
//   tenon_add_test(... DEPENDS test_device)
//
//   Runtime runtime = make_runtime({"test_device"});
//   runtime.set_option("backend", "test;reference");  // or test:declines=exp/log,capacity=1M,id=2
//   TestDevice& device = test_device(runtime);
#pragma once

#include <tenon/runtime.hpp>

namespace tenon::test {

class TestDevice {
 public:
  enum class Pace {
    late,         ///< work starts some milliseconds after it is issued, or when it is waited for
    when_waited,  ///< only when it is waited for, so that a missing wait always shows
    stopped,      ///< never: a wait blocks until another thread sets another pace
  };
  enum class Failure {
    allocation,  ///< TN_OUT_OF_MEMORY
    launch,      ///< TN_DEVICE, from the launch itself
    kernel,      ///< TN_DEVICE, from the next event; the kernel writes nothing
    copy,        ///< likewise
  };
  struct Counts {
    uint64_t launches = 0;
    uint64_t host_waits = 0;
    uint64_t allocations = 0;
    uint64_t bytes = 0;         ///< allocated now
    uint64_t pinned_bytes = 0;  ///< likewise
    uint64_t streams = 0;       ///< that exist now
    uint64_t pending = 0;       ///< kernels, copies and fills that have not finished
    uint64_t faults = 0;        ///< uses of memory that was freed, or beyond a block's end
  };

  virtual void set_pace(Pace pace) = 0;
  /// The next one fails; of launches and kernels, the next of the op `name`, if that is given.
  virtual void fail_next(Failure failure, const std::string& name = "") = 0;
  virtual Counts counts() = 0;

 protected:
  ~TestDevice() = default;
};

/// Of the backend at this place in the option `backend`.
inline tn_backend_choice backend_at(RuntimeRef runtime, uint64_t index = 0) {
  auto choice = sized<tn_backend_choice>();
  check(tn_backend_at(runtime.get(), index, &choice));
  return choice;
}

inline TestDevice& test_device(RuntimeRef runtime, uint64_t index = 0) {
  const tn_backend_choice choice = backend_at(runtime, index);
  require(std::string_view(or_empty(choice.name)) == "test", "the backend is not the test device");
  return *static_cast<TestDevice*>(choice.backend->driver->state);
}

}  // namespace tenon::test
