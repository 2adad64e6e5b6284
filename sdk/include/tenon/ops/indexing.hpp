// Ops that take indices. All are primitives. Indices are int32 or int64; a negative one counts from
// the end, and one out of range fails the run with TN_INVALID. Sums are taken in the indices'
// order.
#pragma once

#include <tenon/builder.hpp>

namespace tenon {

/// NumPy's take: the axis is replaced by the axes of `indices`.
inline Tensor gather(const Tensor& x, const Tensor& indices, int64_t axis = 0) {
  return issue("gather", {x, indices}, Dict::of("axis", axis));
}

/// The transpose of gather: zeros, with `extent` along the axis, to which dy's slices are added.
inline Tensor gather_backward(const Tensor& dy, const Tensor& indices, int64_t axis,
                              int64_t extent) {
  return issue("gather_backward", {dy, indices}, Dict::of("axis", axis, "extent", extent));
}

/// Of the indices' shape: for axis 1, result[i][j] = x[i][indices[i][j]]. The ranks are equal, and
/// along other axes the indices reach no further than x.
inline Tensor gather_elements(const Tensor& x, const Tensor& indices, int64_t axis) {
  return issue("gather_elements", {x, indices}, Dict::of("axis", axis));
}

/// x, with each update put where gather_elements would read it, or with `accumulate` added there.
inline Tensor scatter_elements(const Tensor& x, const Tensor& indices, const Tensor& updates,
                               int64_t axis, bool accumulate) {
  return issue("scatter_elements", {x, indices, updates},
               Dict::of("axis", axis, "accumulate", accumulate));
}

}  // namespace tenon
