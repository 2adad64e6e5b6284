#include "rows/row_loops.hpp"

#include "simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rows/row_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

float largest(const float* x, int64_t count) {
  Floats most = splat(-infinity);
  for_vectors(count,
              [&](auto at) HWY_ATTR { most = hn::Max(at.padded(at.load(x), -infinity), most); });
  return largest_of(most);
}

float score(float* x, int64_t count, float scale, const float* mask) {
  Floats most = splat(-infinity);
  for_vectors(count, [&](auto at) HWY_ATTR {
    const Floats y = hn::MulAdd(at.load(x), splat(scale), mask ? at.load(mask) : splat(0));
    at.store(y, x);
    most = hn::Max(at.padded(y, -infinity), most);
  });
  return largest_of(most);
}

HWY_FLATTEN float sum_of_exp(const float* x, int64_t count, float shift, float* y) {
  Floats sum = splat(0);
  for_vectors(count, [&](auto at) HWY_ATTR {
    const Floats power = math::small_exp(at.load(x) - splat(shift));
    if (y) at.store(power, y);
    sum += at.padded(power, 0);
  });
  return sum_of(sum);
}

HWY_FLATTEN void scaled_exp(const float* x, int64_t count, float shift, float factor, float* y) {
  for_vectors(count, [&](auto at) HWY_ATTR {
    at.store(math::small_exp(at.load(x) - splat(shift)) * splat(factor), y);
  });
}

void affine(const float* x, int64_t count, float shift, float factor, float offset, float* y) {
  for_vectors(count, [&](auto at) HWY_ATTR {
    at.store(hn::MulAdd(at.load(x) - splat(shift), splat(factor), splat(offset)), y);
  });
}

float dot(const float* a, const float* b, int64_t count) {
  Floats sum = splat(0);
  for_vectors(count, [&](auto at) HWY_ATTR { sum = hn::MulAdd(at.load(a), at.load(b), sum); });
  return sum_of(sum);
}

void softmax_gradient(const float* dy, const float* y, int64_t count, float shift, float factor,
                      float* dx) {
  for_vectors(count, [&](auto at) HWY_ATTR {
    at.store(at.load(y) * (at.load(dy) - splat(shift)) * splat(factor), dx);
  });
}

int64_t trimmed_count(const float* x, int64_t count, float limit) {
  while (count >= lanes &&
         hn::AllTrue(floats, hn::LoadU(floats, x + count - lanes) <= splat(limit))) {
    count -= lanes;
  }
  while (count > 0 && x[count - 1] <= limit) --count;
  return count;
}

constexpr RowLoops loops{largest, score, sum_of_exp,       scaled_exp,
                         affine,  dot,   softmax_gradient, trimmed_count};

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

const RowLoops& row_loops(Isa isa) { return *TENON_FOR_ISA(isa, loops); }

}  // namespace tenon::cpu
#endif
