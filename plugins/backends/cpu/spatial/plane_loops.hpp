// Vector loops over consecutive pixels of one plane of a channel-blocked tensor.
#pragma once

#include "machine.hpp"
#include "spatial/epilogue.hpp"

namespace tenon::cpu::spatial {

/// Pixels of two lines that go together: so many, from these on.
struct Overlap {
  int64_t x;
  int64_t y;
  int64_t count;
};

struct PlaneLoops {
  /// From and to `channels` rows that start `stride` apart. There is at least a block of pixels.
  void (*interleave)(const float* rows, int64_t stride, int64_t channels, int64_t pixels,
                     float* plane);
  void (*deinterleave)(const float* plane, int64_t pixels, int64_t channels, float* rows,
                       int64_t stride);
  /// Adds to a block of totals.
  void (*sum)(const float* plane, int64_t pixels, double* totals);
  /// Adds to a block of sums for each overlap the products of its pixels, taking every
  /// `stride`th of x.
  void (*correlate)(const float* x, int64_t stride, const float* y,
                    std::span<const Overlap> overlaps, float* sums);
  /// In place, from y[offset] on.
  void (*finish)(const Epilogue& epilogue, Channels channels, float* y, int64_t offset,
                 int64_t pixels);
};

const PlaneLoops& plane_loops(Isa isa);

}  // namespace tenon::cpu::spatial
