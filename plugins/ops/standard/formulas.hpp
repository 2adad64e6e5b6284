// Pieces that several gradients and lowerings are written with. None issues an op that would change
// nothing.
#pragma once

#include <tenon/ops.hpp>
#include <tenon/plugin/op.hpp>

namespace tenon::standard {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// first, first + 1, ... last - 1.
Shape axis_range(int64_t first, int64_t last);
/// The axes of x but for axis 1, which holds the channels.
Shape axes_beside_channels(const Tensor& x);
/// The extents before the last two.
Shape leading_extents(const Tensor& x);
Shape joined(ShapeView front, ShapeView back);
/// How many elements a reduction over these axes combines.
double count_along(const Tensor& x, const Shape& axes);

Tensor reshape_to(const Tensor& x, const Shape& shape);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// The gradient of an operand that was broadcast, from the gradient of what it became.
Tensor sum_to(const Tensor& dy, const Tensor& operand);
/// a + b, where an empty tensor stands for zero.
Tensor plus(const Tensor& a, const Tensor& b);
/// x / count, even for a count beyond the range of x's type.
Tensor divided(const Tensor& x, double count);
/// x where the condition holds, and else 0.
Tensor masked(const Tensor& condition, const Tensor& x);

/// The gradients that are needed, of those that a fused op has given.
Tensors needed(const Backward& call, Tensors gradients);

/// A lowering that, for 16-bit floats, is the same op in float32: the steps between would otherwise
/// each be rounded, and sums would overflow.
Rule widened(Rule lower);

}  // namespace tenon::standard
