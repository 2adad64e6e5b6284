// Gathering and scattering by tuples of indices.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// Tuples of indices address several axes at once. With those as one, they address rows.
struct Rows {
  Tensor table;    ///< [rows, the axes that are not indexed...]
  Tensor numbers;  ///< a row for each tuple of indices
};
/// The tuples lie along the last axis of `indices`, which shares its first `batch_dims` with x.
Rows index_rows(const Tensor& x, const Tensor& indices, int64_t batch_dims);

/// What x holds at such tuples.
Tensor gather_rows(const Tensor& x, const Tensor& indices, int64_t batch_dims = 0);
/// x, with the updates put at the tuples of indices, or with `accumulate` added there.
Tensor scatter_rows(const Tensor& x, const Tensor& indices, const Tensor& updates, bool accumulate);

/// An associative op, such as mul or maximum.
using Combine = Tensor (*)(const Tensor&, const Tensor&);
/// x, with each update combined with what is at its tuple of indices.
Tensor combine_rows(const Tensor& x, const Tensor& indices, const Tensor& updates, Combine combine);

}  // namespace tenon::lowering
