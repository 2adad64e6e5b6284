#include "reduction/folds.hpp"

#include "common/scalar_math.hpp"
#include "simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduction/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Sum {
  static constexpr float identity = 0;
  static Floats of(Floats a, Floats b) { return a + b; }
};
struct Prod {
  static constexpr float identity = 1;
  static Floats of(Floats a, Floats b) { return a * b; }
};
struct Largest {
  static constexpr float identity = -infinity;
  static Floats of(Floats a, Floats b) { return math::maximum(a, b); }
};
struct Least {
  static constexpr float identity = infinity;
  static Floats of(Floats a, Floats b) { return math::minimum(a, b); }
};

// Four vectors, `stride` apart.
template <class Op, class At>
HWY_INLINE Floats fold_four(At at, const float* x, int64_t stride) {
  return Op::of(Op::of(at.load(x), at.load(x + stride)),
                Op::of(at.load(x + 2 * stride), at.load(x + 3 * stride)));
}

template <class Op>
float fold_run(const float* x, int64_t count) {
  Floats total = splat(Op::identity);
  for (; count >= 4 * lanes; count -= 4 * lanes, x += 4 * lanes) {
    total = Op::of(total, fold_four<Op>(WholeVector{0}, x, lanes));
  }
  for_vectors(
      count, [&](auto at) HWY_ATTR { total = Op::of(total, at.padded(at.load(x), Op::identity)); });
  const hn::RebindToSigned<FloatTag> integers;
  for (int32_t distance = lanes / 2; distance > 0; distance /= 2) {
    const auto partners = hn::Xor(hn::Iota(integers, 0), hn::Set(integers, distance));
    total = Op::of(total, hn::TableLookupLanes(total, hn::IndicesFromVec(floats, partners)));
  }
  return hn::GetLane(total);
}

template <class Op>
HWY_FLATTEN void fold_floats(const void* from, int64_t stride, int64_t rows, int64_t columns,
                             void* to) {
  const auto* x = static_cast<const float*>(from);
  auto* y = static_cast<float*>(to);
  if (stride == 1) {
    *y = fold_run<Op>(x, rows);
    return;
  }
  for_vectors(columns, [&](auto at) HWY_ATTR { at.store(splat(Op::identity), y); });
  for (; rows >= 4; rows -= 4, x += 4 * stride) {
    for_vectors(columns, [&](auto at) HWY_ATTR {
      at.store(Op::of(at.load(y), fold_four<Op>(at, x, stride)), y);
    });
  }
  for (; rows > 0; --rows, x += stride) {
    for_vectors(columns, [&](auto at) HWY_ATTR { at.store(Op::of(at.load(y), at.load(x)), y); });
  }
}

Fold float_fold(std::string_view op) {
  if (op == "sum") return fold_floats<Sum>;
  if (op == "prod") return fold_floats<Prod>;
  if (op == "amax") return fold_floats<Largest>;
  return op == "amin" ? fold_floats<Least> : nullptr;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

template <class T, T (*combine)(T, T), T identity>
void fold_integers(const void* from, int64_t stride, int64_t rows, int64_t columns, void* to) {
  for (int64_t column = 0; column < columns; ++column) {
    T total = identity;
    for (int64_t row = 0; row < rows; ++row) {
      total = combine(total, static_cast<const T*>(from)[row * stride + column]);
    }
    static_cast<T*>(to)[column] = total;
  }
}

}  // namespace

Fold find_fold(Isa isa, std::string_view op, DType dtype) {
  if (dtype == DType::float32) return TENON_FOR_ISA(isa, float_fold)(op);
  return visit_dtype(dtype, [&]<class T>(T) -> Fold {
    if constexpr (is_integer(dtype_of<T>)) {
      if (op == "sum") return fold_integers<T, scalar::add, 0>;
      if (op == "prod") return fold_integers<T, scalar::mul, 1>;
    }
    if constexpr (std::integral<T>) {
      using Limits = std::numeric_limits<T>;
      if (op == "amax") return fold_integers<T, scalar::maximum, Limits::min()>;
      if (op == "amin") return fold_integers<T, scalar::minimum, Limits::max()>;
    }
    return nullptr;
  });
}

}  // namespace tenon::cpu
#endif
