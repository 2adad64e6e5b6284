// Elementary functions of vectors, good to a few units in the last place. NaN passes through all of
// them, and results under the least normal number are 0. The polynomials are minimax fits.
#if defined(TENON_CPU_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_FUNCTIONS_INL
#undef TENON_CPU_FUNCTIONS_INL
#else
#define TENON_CPU_FUNCTIONS_INL
#endif

#include <numbers>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::math {

inline constexpr hn::RebindToSigned<FloatTag> integers;

// ln 2, in two parts of which the first can be multiplied by an exponent exactly.
inline constexpr float ln2_high = 0x1.63p-1F;
inline constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - 0x1.63p-1);

/// The coefficients start with the constant one.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

// Max and Min treat NaN differently from one processor to the next.
HWY_INLINE Floats at_least(Floats x, Floats low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Floats at_most(Floats x, Floats high) { return hn::IfThenElse(x > high, high, x); }
HWY_INLINE Floats maximum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}
HWY_INLINE Floats minimum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
}

/// exp(x) / 2^shift, where that is under 2^127. With n the integer nearest to x / ln 2, exp(x) is
/// 2^n exp(x - n ln 2).
template <int shift = 0>
HWY_INLINE Floats small_exp(Floats x) {
  x = at_least(x, splat((shift - 127) * std::numbers::ln2_v<float>));
  // Adding this rounds to an integer, and leaves the exponent field of 2^n in the lowest bits.
  const Floats rounder = splat(0x1.8p23F + (127 - shift));
  const Floats biased = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
  const Floats n = biased - rounder;
  const Floats rest = hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(ln2_high), x));
  const Floats power = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(integers, biased)));
  return power * polynomial(rest, 1.F, 1.F, 0.49999994F, 0.166665211F, 0.041668389F, 0.0083687352F,
                            0.00138145592F);
}

HWY_INLINE Floats exp(Floats x) {
  const auto large = x > splat(0);
  return hn::IfThenElse(large, splat(2) * small_exp<1>(at_most(x, splat(88.8F))), small_exp(x));
}

/// With x = 2^n m and m near 1, log(m) = 2 artanh((m - 1) / (m + 1)).
HWY_INLINE Floats log(Floats x) {
  const auto bits = hn::BitCast(integers, x);
  const auto exponent =
      hn::ShiftRight<23>(bits - hn::BitCast(integers, splat(std::numbers::sqrt2_v<float> / 2)));
  const Floats m = hn::BitCast(floats, bits - hn::ShiftLeft<23>(exponent));
  const Floats n = hn::ConvertTo(floats, exponent);
  const Floats s = (m - splat(1)) / (m + splat(1));
  Floats y = s * polynomial(s * s, 2.F, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9);
  y = hn::MulAdd(n, splat(ln2_high), hn::MulAdd(n, splat(ln2_low), y));
  y = hn::IfThenElse(x < splat(infinity), y, x);
  y = hn::IfThenElse(x == splat(0), splat(-infinity), y);
  return hn::IfThenElse(x < splat(0), hn::NaN(floats), y);
}

/// The quotient makes up for the rounding of 1 + x.
HWY_INLINE Floats log1p(Floats x) {
  const Floats sum = x + splat(1);
  const auto is_x = hn::Or(sum == splat(1), sum == splat(infinity));
  return hn::IfThenElse(is_x, x, log(sum) * (x / (sum - splat(1))));
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats e = small_exp(splat(-2) * size);
  const Floats far = hn::CopySignToAbs((splat(1) - e) / (splat(1) + e), x);
  const Floats near =
      x * polynomial(x * x, 1.F, -0.333331496F, 0.133259878F, -0.0530529507F, 0.0172569919F);
  return hn::IfThenElse(size < splat(0.5F), near, far);
}

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats e = small_exp(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < splat(0), e, splat(1)) / (splat(1) + e);
}

/// erfc(x) exp(x^2), for x from 0 on.
HWY_INLINE Floats scaled_erfc(Floats x) {
  const Floats t = splat(1) / hn::MulAdd(x, splat(0.4F), splat(1));
  return t * polynomial(t, 0.225626305F, 0.226575702F, 0.20095858F, 0.196963027F, 0.0715082958F,
                        0.099729605F, 0.0738421157F, -0.135471076F, 0.0402674936F);
}

HWY_INLINE Floats erf(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats square = x * x;
  const Floats far = hn::NegMulAdd(small_exp(hn::Neg(square)), scaled_erfc(size), splat(1));
  const Floats near = x * polynomial(square, 1.12837911F, -0.3761262F, 0.112833768F, -0.0268346239F,
                                     0.00511434581F, -0.000674951356F);
  return hn::IfThenElse(size < splat(0.75F), near, hn::CopySignToAbs(far, x));
}

/// A distribution function and its derivative. GELU is x times the first.
struct Distribution {
  Floats below;
  Floats density;
};

HWY_INLINE Distribution normal(Floats x) {
  constexpr float root_half = std::numbers::sqrt2_v<float> / 2;
  const Floats bell = small_exp(splat(-0.5F) * x * x);
  const Floats tail = splat(0.5F) * bell * scaled_erfc(hn::Abs(x) * splat(root_half));
  return {hn::IfThenElse(x < splat(0), tail, splat(1) - tail),
          bell * splat(root_half * std::numbers::inv_sqrtpi_v<float>)};
}

/// (1 + tanh(u)) / 2 = sigmoid(2 u), for u = sqrt(2 / pi) (x + 0.044715 x^3).
HWY_INLINE Distribution nearly_normal(Floats x) {
  constexpr float linear = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float cubic = linear * 0.044715F;
  const Floats below = sigmoid(x * polynomial(x * x, linear, cubic));
  return {below, below * (splat(1) - below) * polynomial(x * x, linear, 3 * cubic)};
}

}  // namespace tenon::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
