// The vector loops of batch norm. Each works on a slab: some positions of one block of channels.
#pragma once

#include <array>

#include "machine.hpp"
#include "parallel.hpp"
#include "spatial/epilogue.hpp"

namespace tenon::cpu::spatial {

struct Slab {
  Blocked tensor;
  int64_t block_index;
  Range positions;  ///< among the batch * pixels that a channel has
};

/// A number for each channel of a block.
using PerChannel = std::array<float, largest_block>;

struct Moments {
  PerChannel mean;
  PerChannel squares;  ///< the sum of (x - mean)^2
};

/// The gradient g that reaches a batch norm: dy + addend, where `activated` is strictly within
/// the bounds, and else 0.
struct GradientSource {
  const float* dy = nullptr;
  const float* addend = nullptr;     ///< may be null
  const float* activated = nullptr;  ///< may be null
  Bounds bounds{};
  /// With a bias, (x - mean) gain + bias takes the place of `activated`.
  const float* bias = nullptr;
  PerChannel gain{};
};

struct GradientSums {
  PerChannel plain;     ///< of g
  PerChannel weighted;  ///< of g (x - mean)
};

/// dx = gain g - slope (x - mean) - offset.
struct GradientTerms {
  PerChannel mean;
  PerChannel gain;
  PerChannel slope;
  PerChannel offset;
};

/// A result may take the place of any operand.
struct BatchNormLoops {
  Moments (*moments)(const Slab& slab, const float* x);
  /// y = epilogue((x - mean) gain).
  void (*normalize)(const Slab& slab, const float* x, const PerChannel& mean,
                    const PerChannel& gain, const Epilogue& epilogue, float* y);
  /// Also stores g, unless that is null.
  GradientSums (*gradient_sums)(const Slab& slab, const GradientSource& source, const float* x,
                                const float* means, float* g);
  void (*gradient)(const Slab& slab, const float* g, const float* x, const GradientTerms& terms,
                   float* dx);
};

const BatchNormLoops& batch_norm_loops(Isa isa);

}  // namespace tenon::cpu::spatial
