// Loops over floats, a vector at a time. Included once for each target: see simd.hpp.
#if defined(TENON_CPU_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTORS_INL
#undef TENON_CPU_VECTORS_INL
#else
#define TENON_CPU_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <cstring>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag floats;
inline constexpr int64_t lanes = hn::MaxLanes(floats);
inline constexpr float infinity = std::numeric_limits<float>::infinity();

HWY_INLINE Floats splat(float value) { return hn::Set(floats, value); }
HWY_INLINE float sum_of(Floats x) { return hn::GetLane(hn::SumOfLanes(floats, x)); }
HWY_INLINE float largest_of(Floats x) { return hn::GetLane(hn::MaxOfLanes(floats, x)); }

/// A vector's worth of elements, from `index` on, in any array.
struct WholeVector {
  int64_t index;

  HWY_INLINE Floats load(const float* from) const { return hn::LoadU(floats, from + index); }
  HWY_INLINE void store(Floats x, float* to) const { hn::StoreU(x, floats, to + index); }
  HWY_INLINE Floats padded(Floats x, float /*padding*/) const { return x; }
};

/// The same for the first `count` lanes alone. The others touch no memory, and load as 0.
struct PartVector {
  int64_t index;
  int64_t count;

#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_INLINE Floats load(const float* from) const {
    HWY_ALIGN float buffer[lanes] = {};
    std::memcpy(buffer, from + index, count * sizeof(float));
    return hn::Load(floats, buffer);
  }
  HWY_INLINE void store(Floats x, float* to) const {
    HWY_ALIGN float buffer[lanes];
    hn::Store(x, floats, buffer);
    std::memcpy(to + index, buffer, count * sizeof(float));
  }
#else
  HWY_INLINE Floats load(const float* from) const {
    return hn::MaskedLoad(hn::FirstN(floats, count), floats, from + index);
  }
  HWY_INLINE void store(Floats x, float* to) const {
    hn::BlendedStore(x, hn::FirstN(floats, count), floats, to + index);
  }
#endif
  /// x, with `padding` in the other lanes.
  HWY_INLINE Floats padded(Floats x, float padding) const {
    return hn::IfThenElse(hn::FirstN(floats, count), x, splat(padding));
  }
};

/// Calls `body` with each WholeVector of `count` elements, and then a PartVector for the rest.
template <class Body>
HWY_INLINE void for_vectors(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + lanes <= count; index += lanes) body(WholeVector{index});
  if (index < count) body(PartVector{index, count - index});
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
