// Functions of single elements that the standard ops spell out.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// Whether a rule may read x's elements in place of computing with x, and lose no gradient by it.
bool is_fixed(const Tensor& x);

Tensor differ(const Tensor& a, const Tensor& b);
Tensor is_positive(const Tensor& x);
/// The remainder that has the divisor's sign.
Tensor floored_remainder(const Tensor& x, const Tensor& divisor);

/// The p-th root of a sum that is not negative. At 0 its gradient is 0, as that of a norm may be.
Tensor norm_root(const Tensor& total, double p);

Tensor leaky(const Tensor& x, const Tensor& slope);
Tensor elu(const Tensor& x, double alpha);
Tensor softplus(const Tensor& x);
Tensor softsign(const Tensor& x);

Tensor hyperbolic_sine(const Tensor& x);
Tensor hyperbolic_cosine(const Tensor& x);
Tensor inverse_hyperbolic_sine(const Tensor& x);
Tensor inverse_hyperbolic_cosine(const Tensor& x);
Tensor inverse_hyperbolic_tangent(const Tensor& x);

}  // namespace tenon::lowering
