#include "memory/ledger.hpp"

#include <algorithm>
#include <tenon/error.hpp>

namespace tenon::core {

uint64_t thread_serial() noexcept {
  static std::atomic<uint64_t> last = 0;
  thread_local const uint64_t serial = ++last;
  return serial;
}

bool Ledger::reserve(uint64_t bytes, uint64_t budget) noexcept {
  uint64_t held = reserved_;
  do {
    if (budget && (bytes > budget || held > budget - bytes)) return false;
  } while (!reserved_.compare_exchange_weak(held, held + bytes));
  return true;
}

tn_memory_usage Ledger::usage() const noexcept {
  const uint64_t live = live_ % anchor;
  return {sizeof(tn_memory_usage), live, std::max<uint64_t>(reserved_, live) - live, peak_};
}

void Ledger::update_scopes() {
  const uint64_t peak = recent_peak_.exchange(0);
  raise(recent_peak_, live_ % anchor);
  for (Scope& scope : scopes_) scope.peak = std::max(scope.peak, peak);
}

void Ledger::open_scope() {
  const std::lock_guard lock(mutex_);
  update_scopes();
  scopes_.push_back({thread_serial(), 0});
}

uint64_t Ledger::close_scope() {
  const std::lock_guard lock(mutex_);
  const auto innermost = std::find_if(scopes_.rbegin(), scopes_.rend(), [](const Scope& scope) {
    return scope.thread == thread_serial();
  });
  require(innermost != scopes_.rend(), "this thread has no memory scope to leave");
  update_scopes();
  const uint64_t peak = innermost->peak;
  scopes_.erase(std::next(innermost).base());
  return peak;
}

uint64_t Ledger::scope_depth() const {
  const std::lock_guard lock(mutex_);
  return std::count_if(scopes_.begin(), scopes_.end(),
                       [](const Scope& scope) { return scope.thread == thread_serial(); });
}

}  // namespace tenon::core
