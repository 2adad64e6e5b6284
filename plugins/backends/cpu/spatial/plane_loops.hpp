// Vector loops over consecutive pixels of one plane of a channel-blocked tensor.
#pragma once

#include "machine.hpp"
#include "spatial/epilogue.hpp"

namespace tenon::cpu::spatial {

struct PlaneLoops {
  /// From and to `channels` rows that start `stride` apart. There is at least a block of pixels.
  void (*interleave)(const float* rows, int64_t stride, int64_t channels, int64_t pixels,
                     float* plane);
  void (*deinterleave)(const float* plane, int64_t pixels, int64_t channels, float* rows,
                       int64_t stride);
  /// Adds to a block of totals.
  void (*sum)(const float* plane, int64_t pixels, double* totals);
  /// In place, from y[offset] on.
  void (*finish)(const Epilogue& epilogue, Channels channels, float* y, int64_t offset,
                 int64_t pixels);
};

const PlaneLoops& plane_loops(Isa isa);

}  // namespace tenon::cpu::spatial
