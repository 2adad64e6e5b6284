// Arithmetic on sizes that come from a file or a caller, which fails where it would overflow.
#pragma once

#include <tenon/error.hpp>

namespace tenon {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t result = 0;
  require(!__builtin_add_overflow(a, b, &result), "a size of ", a, " + ", b, " is too large");
  return result;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result), "a size of ", a, " * ", b, " is too large");
  return result;
}

}  // namespace tenon
