// How the core's own objects keep their runtime alive.
#pragma once

#include <tenon/c/base.h>

namespace tenon::core {

/// Unlike tn_runtime_retain(), this does not keep the interpreter running. So the interpreter can
/// keep such objects, and still go when the program has let go of the runtime.
class RuntimeHold {
 public:
  explicit RuntimeHold(tn_runtime* runtime) noexcept;
  RuntimeHold(const RuntimeHold&) = delete;
  RuntimeHold& operator=(const RuntimeHold&) = delete;
  ~RuntimeHold();

  tn_runtime* get() const noexcept { return runtime_; }

 private:
  tn_runtime* runtime_;
};

}  // namespace tenon::core
