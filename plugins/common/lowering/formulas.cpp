#include "formulas.hpp"

#include <tenon/c/autograd.h>

namespace tenon::lowering {

bool is_fixed(const Tensor& x) {
  return x.is_data() && !(is_floating(x.dtype()) && tn_is_recording(x.runtime().get()));
}

Tensor differ(const Tensor& a, const Tensor& b) { return logical_not(equal(a, b)); }

Tensor is_positive(const Tensor& x) { return greater(x, scalar_like(x, 0)); }

Tensor floored_remainder(const Tensor& x, const Tensor& divisor) {
  const Tensor rest = fmod(x, divisor);
  const Tensor zero = scalar_like(rest, 0);
  const Tensor opposed = differ(less(rest, zero), less(divisor, zero));
  return where(logical_and(opposed, differ(rest, zero)), rest + divisor, rest);
}

Tensor norm_root(const Tensor& total, double p) {
  if (p == 1) return total;
  const Tensor zero = scalar_like(total, 0);
  const Tensor is_zero = equal(total, zero);
  const Tensor safe = where(is_zero, scalar_like(total, 1), total);
  return where(is_zero, zero, p == 2 ? sqrt(safe) : pow(safe, scalar_like(total, 1 / p)));
}

Tensor leaky(const Tensor& x, const Tensor& slope) { return where(is_positive(x), x, x * slope); }

// The branch not taken must not overflow, or its gradient of 0 would turn into NaN.
Tensor elu(const Tensor& x, double alpha) {
  const Tensor positive = is_positive(x);
  return where(positive, x, alpha * (exp(where(positive, scalar_like(x, 0), x)) - 1));
}

Tensor softplus(const Tensor& x) { return maximum(x, scalar_like(x, 0)) + log1p(exp(-abs(x))); }

Tensor softsign(const Tensor& x) { return x / (1 + abs(x)); }

Tensor hyperbolic_sine(const Tensor& x) { return tanh(x) * hyperbolic_cosine(x); }

Tensor hyperbolic_cosine(const Tensor& x) { return (exp(x) + exp(-x)) * 0.5; }

// Odd, so it is taken of |x|, where the sum does not cancel.
Tensor inverse_hyperbolic_sine(const Tensor& x) {
  const Tensor side = where(less(x, scalar_like(x, 0)), scalar_like(x, -1), scalar_like(x, 1));
  // The square of a large number would overflow, and its inverse's is taken instead.
  const Tensor is_large = less(scalar_like(x, 2), side * x);
  const Tensor large = where(is_large, side * x, scalar_like(x, 2));
  const Tensor small = where(is_large, scalar_like(x, 0), side * x);
  const Tensor square = small * small;
  return side * where(is_large, log(large) + log1p(sqrt(1 + 1 / large / large)),
                      log1p(small + square / (1 + sqrt(1 + square))));
}

Tensor inverse_hyperbolic_cosine(const Tensor& x) { return log(x + sqrt(x - 1) * sqrt(x + 1)); }

Tensor inverse_hyperbolic_tangent(const Tensor& x) { return (log1p(x) - log1p(-x)) * 0.5; }

}  // namespace tenon::lowering
