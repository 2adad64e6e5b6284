// Ops that rearrange elements. All are primitives, on any type.
#pragma once

#include <numeric>
#include <tenon/ops/elementwise.hpp>

namespace tenon {

/// The first `keep` axes stay as they are, and the rest take `shape`, in which one extent may be
/// -1. With `keep`, a traced graph can leave those axes open.
inline Tensor reshape(const Tensor& x, const Shape& shape, int64_t keep = 0) {
  return issue("reshape", {x}, Dict::of("shape", shape, "keep", keep));
}

/// Axis i of the result is axis axes[i] of x.
inline Tensor permute(const Tensor& x, const Shape& axes) {
  return issue("permute", {x}, Dict::of("axes", axes));
}

inline Tensor transpose(const Tensor& x, int64_t a = -2, int64_t b = -1) {
  Shape axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[normalize_axis(a, x.rank())], axes[normalize_axis(b, x.rank())]);
  return permute(x, axes);
}

inline Tensor broadcast(const Tensor& x, const Shape& shape) {
  return issue("broadcast", {x}, Dict::of("shape", shape));
}

/// Along each of `axes`: sizes[i] elements, from starts[i], steps[i] apart. A step may be negative;
/// every element must lie inside x.
inline Tensor slice(const Tensor& x, const Shape& axes, const Shape& starts, const Shape& sizes,
                    const Shape& steps) {
  return issue("slice", {x},
               Dict::of("axes", axes, "starts", starts, "sizes", sizes, "steps", steps));
}

inline Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t size) {
  return slice(x, {axis}, {start}, {size}, {1});
}

inline Tensor concat(const Tensors& parts, int64_t axis) {
  return issue("concat", parts, Dict::of("axis", axis));
}

/// Along every axis, puts `value` before the elements, after them and between each two. No count
/// is negative.
inline Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const Shape& between,
                  double value = 0) {
  return issue("pad", {x},
               Dict::of("before", before, "after", after, "between", between, "value", value));
}

/// One element, broadcast.
inline Tensor full(RuntimeRef runtime, DType dtype, const Shape& shape, double value) {
  return broadcast(Tensor::filled(runtime, dtype, {}, value), shape);
}
inline Tensor full_like(const Tensor& x, double value) {
  return broadcast(scalar_like(x, value), x.shape());
}
inline Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }

/// The constant 0, 1, ... count - 1.
inline Tensor arange(RuntimeRef runtime, int64_t count, DType dtype = DType::int64) {
  Tensor result = Tensor::empty(runtime, dtype, {count});
  visit_dtype(dtype, [&]<class T>(T) {
    T* elements = result.mutable_data<T>();
    for (int64_t index = 0; index < count; ++index) elements[index] = element_cast<T>(index);
  });
  return result;
}

}  // namespace tenon
