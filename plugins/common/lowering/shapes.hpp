// Shapes and axes, as the lowerings of every format need them.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// Each from 0, in the given order. Fails if one is repeated.
Shape normalize_axes(Shape axes, int64_t rank);
/// The axes from `first` up to but without `last`.
Shape axis_range(int64_t first, int64_t last);
/// The extents of those axes.
Shape extents(const Tensor& x, int64_t first, int64_t last);
Shape joined(Shape first, const Shape& second);

/// reshape() and broadcast(), unless x has that shape already.
Tensor with_shape(const Tensor& x, const Shape& shape);
Tensor expand(const Tensor& x, const Shape& shape);
/// x with axes of extent 1 after its own, up to `rank`.
Tensor with_trailing_axes(const Tensor& x, int64_t rank);
/// The axes before `axis` as one, and the others as one.
Tensor as_matrix(const Tensor& x, int64_t axis);
/// The int64 constant 0, step, 2 step... of `count` elements.
Tensor multiples(RuntimeRef runtime, int64_t count, int64_t step);

/// x with a new axis of extent 1, which is `axis` of the result.
Tensor with_axis(const Tensor& x, int64_t axis);

/// For b > 0.
int64_t ceil_div(int64_t a, int64_t b);
/// How many elements `places` successive windows cover along an axis.
int64_t reach(const Window& window, size_t axis, int64_t places);

}  // namespace tenon::lowering
