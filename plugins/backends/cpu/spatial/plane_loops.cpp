#include "spatial/plane_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spatial/plane_loops.cpp"
#include <hwy/foreach_target.h>

#include "simd.hpp"
#include "spatial/blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::spatial::HWY_NAMESPACE {
namespace {

// Each round moves one bit of the column's number into the row's.
HWY_INLINE void transpose(Block (&rows)[block]) {
#pragma GCC unroll 4
  for (int64_t round = 1; round < block; round *= 2) {
    Block next[block];
#pragma GCC unroll 8
    for (int64_t pair = 0; pair < block / 2; ++pair) {
      next[pair] = hn::ConcatEven(Floats(), rows[2 * pair + 1], rows[2 * pair]);
      next[pair + block / 2] = hn::ConcatOdd(Floats(), rows[2 * pair + 1], rows[2 * pair]);
    }
#pragma GCC unroll 16
    for (int64_t row = 0; row < block; ++row) rows[row] = next[row];
  }
}

// In both, the last square overlaps the one before it.
void interleave(const float* rows, int64_t stride, int64_t channels, int64_t pixels, float* plane) {
  for (int64_t next = 0; next < pixels; next += block) {
    const int64_t pixel = std::min(next, pixels - block);
    Block square[block];
#pragma GCC unroll 16
    for (int64_t row = 0; row < block; ++row) {
      square[row] = row < channels ? load(rows + row * stride + pixel) : splat(0);
    }
    transpose(square);
#pragma GCC unroll 16
    for (int64_t row = 0; row < block; ++row) store(square[row], plane + (pixel + row) * block);
  }
}

void deinterleave(const float* plane, int64_t pixels, int64_t channels, float* rows,
                  int64_t stride) {
  for (int64_t next = 0; next < pixels; next += block) {
    const int64_t pixel = std::min(next, pixels - block);
    Block square[block];
#pragma GCC unroll 16
    for (int64_t row = 0; row < block; ++row) square[row] = load(plane + (pixel + row) * block);
    transpose(square);
#pragma GCC unroll 16
    for (int64_t row = 0; row < block; ++row) {
      if (row < channels) store(square[row], rows + row * stride + pixel);
    }
  }
}

// Short sums in float, and the sum of those in double.
void sum(const float* plane, int64_t pixels, double* totals) {
  constexpr int64_t short_sum = 256;
  for (int64_t first = 0; first < pixels; first += short_sum) {
    const int64_t end = std::min(pixels, first + short_sum);
    Block partial = splat(0);
    for (int64_t pixel = first; pixel < end; ++pixel) partial += load(plane + pixel * block);
    float lanes[block];
    store(partial, lanes);
    for (int64_t lane = 0; lane < block; ++lane) totals[lane] += lanes[lane];
  }
}

void fold(const NormVectors& norm, const float* bias_before, int64_t count, float* gains,
          float* biases) {
  for (int64_t first = 0; first < count; first += block) {
    const Channels channels{first, std::min(block, count - first)};
    const Block gain =
        load(norm.scale, channels) / hn::Sqrt(load(norm.variance, channels) + splat(norm.epsilon));
    const Block before = bias_before ? load(bias_before, channels) : splat(0);
    store(gain, gains + first);
    store(hn::MulAdd(before - load(norm.mean, channels), gain, load(norm.bias, channels)),
          biases + first);
  }
}

constexpr PlaneLoops loops{interleave, deinterleave, sum, fold};

}  // namespace
}  // namespace tenon::cpu::spatial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::spatial {

const PlaneLoops& plane_loops(Isa isa) { return *TENON_FOR_ISA(isa, loops); }

}  // namespace tenon::cpu::spatial
#endif
