// The count of one device's bytes. Safe from any thread.
#pragma once

#include <tenon/c/memory.h>

#include <atomic>
#include <mutex>
#include <vector>

namespace tenon::core {

/// Stands for the calling thread, and unlike its id is never used twice.
uint64_t thread_serial() noexcept;

class Ledger {
 public:
  /// Takes room for raw memory; false if that would go beyond `budget`, unless it is 0.
  bool reserve(uint64_t bytes, uint64_t budget) noexcept;
  void unreserve(uint64_t bytes) noexcept { reserved_ -= bytes; }
  /// Once the memory has been had: a request that the system refuses leaves no peak.
  void confirm() noexcept { raise(peak_, reserved_); }
  uint64_t reserved() const noexcept { return reserved_; }

  /// Counts as live for the two calls below, but is no bytes.
  static constexpr uint64_t anchor = uint64_t{1} << 52;

  /// True if nothing was live before.
  bool add_live(uint64_t bytes) noexcept {
    const uint64_t before = live_.fetch_add(bytes, std::memory_order_relaxed);
    raise(recent_peak_, (before + bytes) % anchor);
    return before == 0;
  }
  /// True if nothing is live afterwards.
  bool remove_live(uint64_t bytes) noexcept {
    return live_.fetch_sub(bytes, std::memory_order_acq_rel) == bytes;
  }

  tn_memory_usage usage() const noexcept;

  // The calling thread's scopes.
  void open_scope();
  /// Returns the innermost one's peak.
  uint64_t close_scope();
  uint64_t scope_depth() const;

 private:
  struct Scope {
    uint64_t thread;
    uint64_t peak;
  };

  static void raise(std::atomic<uint64_t>& peak, uint64_t value) noexcept {
    uint64_t known = peak.load(std::memory_order_relaxed);
    while (known < value && !peak.compare_exchange_weak(known, value, std::memory_order_relaxed)) {
    }
  }
  void update_scopes();

  std::atomic<uint64_t> live_ = 0;
  std::atomic<uint64_t> recent_peak_ = 0;  ///< of `live_`, since a scope last opened or closed
  std::atomic<uint64_t> reserved_ = 0;     ///< live or cached
  std::atomic<uint64_t> peak_ = 0;         ///< of `reserved_`
  mutable std::mutex mutex_;
  std::vector<Scope> scopes_;
};

}  // namespace tenon::core
