// An amount that is handed out in shares, from any thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace tenon::serving {

/// It must outlive its shares.
class Quota {
 private:
  struct Return {
    uint64_t amount;
    void operator()(Quota* quota) const { quota->used_ -= amount; }
  };

 public:
  /// Goes back when it is destroyed or reset.
  using Share = std::unique_ptr<Quota, Return>;

  explicit Quota(uint64_t whole) : whole_(whole) {}

  /// Null if too little is left.
  Share take(uint64_t amount) {
    for (uint64_t used = used_; amount <= whole_ - used;) {
      if (used_.compare_exchange_weak(used, used + amount)) return {this, Return{amount}};
    }
    return {};
  }

 private:
  const uint64_t whole_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace tenon::serving
