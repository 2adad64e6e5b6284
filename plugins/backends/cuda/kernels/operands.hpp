// How kernels are told where elements lie and what they are. The headers in this folder are read by
// the host's code as well: each holds the arguments of some kernels, and an enqueue() for each.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace tenon::cuda {

enum class Type : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64
};

constexpr bool is_real(Type type) { return type >= Type::float16; }

inline constexpr int most_axes = 8;

/// From an element's row-major index to its offset. The fastest axis comes first.
struct Walk {
  int rank = 1;
  int64_t extents[most_axes] = {1};
  int64_t strides[most_axes] = {};
};

/// What a kernel found wrong with its data. It lies in host memory that the device writes to.
struct Fault {
  int64_t value;
  int64_t is_raised;
};

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// The least power of two that is at least `count`, but at most `most`.
constexpr int threads_for(int64_t count, int most) {
  int threads = 1;
  while (threads < count && threads < most) threads *= 2;
  return threads;
}

}  // namespace tenon::cuda
