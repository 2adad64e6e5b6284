// Dividing a kernel's scratch into parts, each aligned as NVIDIA's libraries want a workspace to
// be.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::cuda {

class ScratchParts {
 public:
  /// Gives the part's offset.
  uint64_t add(uint64_t bytes) {
    const uint64_t offset = end_;
    end_ += (bytes + alignment - 1) / alignment * alignment;
    return offset;
  }
  /// With room to move up to the alignment.
  uint64_t bytes() const { return end_ ? end_ + alignment : 0; }

  template <class T = std::byte>
  static T* find(std::byte* scratch, uint64_t offset) {
    return reinterpret_cast<T*>(scratch + -reinterpret_cast<uintptr_t>(scratch) % alignment +
                                offset);
  }

 private:
  static constexpr uint64_t alignment = 256;
  uint64_t end_ = 0;
};

}  // namespace tenon::cuda
