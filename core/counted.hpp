// The count behind every handle.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::core {

template <class Object>
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  static void retain(const Object* object) noexcept {
    if (object) object->count_.fetch_add(1, std::memory_order_relaxed);
  }
  static void release(const Object* object) noexcept {
    // Nobody can race the only holder, who is spared an atomic write.
    if (object &&
        (!object->is_shared() || object->count_.fetch_sub(1, std::memory_order_acq_rel) == 1))
      delete object;
  }
  uint64_t references() const noexcept { return count_.load(std::memory_order_acquire); }
  bool is_shared() const noexcept { return references() > 1; }

 protected:
  ~Counted() = default;

 private:
  mutable std::atomic<uint64_t> count_ = 1;
};

}  // namespace tenon::core
