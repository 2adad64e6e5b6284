// A block of channels as a vector. Compiled once for each Isa: see simd.hpp.
#if defined(TENON_CPU_SPATIAL_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_SPATIAL_BLOCKS_INL
#undef TENON_CPU_SPATIAL_BLOCKS_INL
#else
#define TENON_CPU_SPATIAL_BLOCKS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "spatial/epilogue.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::spatial::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Block = hn::Vec<Floats>;
inline constexpr int64_t block = hn::MaxLanes(Floats());

HWY_INLINE Block splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Block load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Block value, float* to) { hn::StoreU(value, Floats(), to); }

HWY_INLINE Block without_padding(Block value, Channels channels) {
  return hn::IfThenElseZero(hn::FirstN(Floats(), channels.count), value);
}

// For vectors of [channels], which have no padding in memory.
HWY_INLINE Block load(const float* vector, Channels channels) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (channels.count == block) return load(vector + channels.first);
  float padded[block] = {};
  std::copy_n(vector + channels.first, channels.count, padded);
  return load(padded);
#else
  return hn::MaskedLoad(hn::FirstN(Floats(), channels.count), Floats(), vector + channels.first);
#endif
}
HWY_INLINE void store(Block value, float* vector, Channels channels) {
  float padded[block];
  store(value, padded);
  std::copy_n(padded, channels.count, vector + channels.first);
}

/// An Epilogue for one block. It keeps NaN, and clears the padding.
class BlockEpilogue {
 public:
  HWY_INLINE BlockEpilogue(const Epilogue& epilogue, Channels channels)
      : gain_(epilogue.gain ? load(epilogue.gain, channels) : splat(1)),
        bias_(epilogue.bias ? load(epilogue.bias, channels) : splat(0)),
        min_(splat(epilogue.bounds.min)),
        max_(splat(epilogue.bounds.max)),
        channels_(hn::FirstN(Floats(), channels.count)),
        residual_(epilogue.residual) {}

  HWY_INLINE Block operator()(Block y, int64_t offset) const {
    y = hn::MulAdd(y, gain_, bias_);
    if (residual_) y += load(residual_ + offset);
    y = hn::IfThenElse(y < min_, min_, y);
    return hn::IfThenElseZero(channels_, hn::IfThenElse(y > max_, max_, y));
  }

 private:
  Block gain_;
  Block bias_;
  Block min_;
  Block max_;
  hn::Mask<Floats> channels_;
  const float* residual_;
};

}  // namespace tenon::cpu::spatial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
