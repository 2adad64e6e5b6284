// Memory is not reused, freed or measured ahead of the ops that are queued.
#pragma once

#include "runtime.hpp"

namespace tenon::core {

/// Until the ops issued so far have finished, on their devices too. Their failures are left alone.
inline void wait_for_queued_ops(tn_runtime* runtime) noexcept {
  tn_error_release(guard([&] { runtime->interpreter.finish(); }));
}

}  // namespace tenon::core
