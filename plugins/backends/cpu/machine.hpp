// All that a kernel's choices may depend on, besides its shapes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tenon::cpu {

/// The baseline has 128-bit vectors: SSSE3 or NEON.
enum class Isa { baseline, avx2, avx512 };

/// The widest that this processor has.
Isa best_isa();

struct Machine {
  Isa isa = Isa::baseline;
  int threads = 1;

  /// Floats in a vector.
  int64_t lanes() const { return isa == Isa::avx512 ? 16 : isa == Isa::avx2 ? 8 : 4; }

  /// How many workers pay for themselves on a pass over this many elements in all, which can be
  /// cut into `parts`. Count 32 floating-point operations of a product as one element.
  int workers(int64_t elements, int64_t parts = INT64_MAX) const {
    constexpr int64_t worth_a_thread = 16384;
    return static_cast<int>(
        std::clamp<int64_t>(std::min(elements / worth_a_thread, parts), 1, threads));
  }
};

}  // namespace tenon::cpu
