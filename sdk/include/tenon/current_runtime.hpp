// The runtime that is meant where a function is given neither one nor a tensor.
#pragma once

#include <tenon/runtime.hpp>

namespace tenon {

namespace detail {
inline tn_runtime*& scoped_runtime() {
  thread_local tn_runtime* runtime = nullptr;
  return runtime;
}
}  // namespace detail

/// That of the thread's innermost RuntimeScope; or else one that is made at the first call, and
/// that all threads share. A plugin has no such default.
inline RuntimeRef current_runtime() {
  if (tn_runtime* scoped = detail::scoped_runtime()) return RuntimeRef(scoped);
#ifdef TN_PLUGIN
  fail(TN_INTERNAL, "a plugin must name its runtime, with a RuntimeScope");
#else
  static const Runtime shared;
  return RuntimeRef(shared.get());
#endif
}

class RuntimeScope {
 public:
  explicit RuntimeScope(RuntimeRef runtime)
      : runtime_(runtime), previous_(std::exchange(detail::scoped_runtime(), runtime.get())) {}
  RuntimeScope(const RuntimeScope&) = delete;
  RuntimeScope& operator=(const RuntimeScope&) = delete;
  ~RuntimeScope() { detail::scoped_runtime() = previous_; }

 private:
  Runtime runtime_;
  tn_runtime* previous_;
};

}  // namespace tenon
