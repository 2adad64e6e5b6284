// Vector loops over the pixels of one plane of a channel-blocked tensor, or over its channels.
#pragma once

#include "machine.hpp"

namespace tenon::cpu::spatial {

struct NormVectors {
  const float* scale;
  const float* bias;
  const float* mean;
  const float* variance;
  float epsilon;
};

struct PlaneLoops {
  /// From and to `channels` rows that start `stride` apart. There is at least a block of pixels.
  void (*interleave)(const float* rows, int64_t stride, int64_t channels, int64_t pixels,
                     float* plane);
  void (*deinterleave)(const float* plane, int64_t pixels, int64_t channels, float* rows,
                       int64_t stride);
  /// Adds to a block of totals.
  void (*sum)(const float* plane, int64_t pixels, double* totals);
  /// The gain and bias that have the effect of a batch norm, after `bias_before` if that is given.
  /// Both are written in whole blocks.
  void (*fold)(const NormVectors& norm, const float* bias_before, int64_t channels, float* gain,
               float* bias);
};

const PlaneLoops& plane_loops(Isa isa);

}  // namespace tenon::cpu::spatial
