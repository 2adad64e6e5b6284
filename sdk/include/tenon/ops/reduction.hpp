// Ops along axes. No axes means none: the result is x.
#pragma once

#include <numeric>
#include <tenon/builder.hpp>

namespace tenon {

inline Shape all_axes(const Tensor& x) {
  Shape axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

namespace detail {
inline Tensor reduce(const char* op, const Tensor& x, const Shape& axes, bool keep_dims) {
  return issue(op, {x}, Dict::of("axes", axes, "keep_dims", keep_dims));
}
}  // namespace detail

// Primitives.
inline Tensor sum(const Tensor& x, const Shape& axes, bool keep_dims = false) {
  return detail::reduce("sum", x, axes, keep_dims);
}
inline Tensor prod(const Tensor& x, const Shape& axes, bool keep_dims = false) {
  return detail::reduce("prod", x, axes, keep_dims);
}
/// NaN if any is; of nothing, the type's least value, or -infinity. Ties share the gradient.
inline Tensor amax(const Tensor& x, const Shape& axes, bool keep_dims = false) {
  return detail::reduce("amax", x, axes, keep_dims);
}
inline Tensor amin(const Tensor& x, const Shape& axes, bool keep_dims = false) {
  return detail::reduce("amin", x, axes, keep_dims);
}
/// int64, without the axis: the place of the first NaN, or else of the first largest.
inline Tensor argmax(const Tensor& x, int64_t axis) {
  return issue("argmax", {x}, Dict::of("axis", axis));
}
/// Each element included; with `reverse`, from the end.
inline Tensor cumsum(const Tensor& x, int64_t axis, bool reverse = false) {
  return issue("cumsum", {x}, Dict::of("axis", axis, "reverse", reverse));
}

/// Composite.
inline Tensor mean(const Tensor& x, const Shape& axes, bool keep_dims = false) {
  return detail::reduce("mean", x, axes, keep_dims);
}

inline Tensor sum(const Tensor& x) { return sum(x, all_axes(x)); }
inline Tensor mean(const Tensor& x) { return mean(x, all_axes(x)); }

}  // namespace tenon
