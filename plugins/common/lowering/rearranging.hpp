// Cutting, repeating, padding and indexing, from the standard views.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// Successive parts along an axis, whose sizes must add up to its extent.
Tensors split_into(const Tensor& x, int64_t axis, const Shape& sizes);
/// The parts, all of one shape, along a new axis.
Tensor stacked(std::span<const Tensor> parts, int64_t axis);
/// The inverse of stacked().
Tensors unstacked(const Tensor& x, int64_t axis);
Tensor reversed(const Tensor& x, const Shape& axes);
Tensor tiled(const Tensor& x, const Shape& repeats);

/// Pads one axis with elements of its own. `mode` is "edge", "wrap", "reflect", or "symmetric",
/// which is a reflection that repeats the edge.
Tensor pad_from_inside(const Tensor& x, int64_t axis, int64_t before, int64_t after,
                       std::string_view mode);
/// Pads with a tensor of one element.
Tensor pad_with(const Tensor& x, const Shape& before, const Shape& after, const Tensor& value);

/// Tuples of indices address several axes at once. With those as one, they address rows.
struct Rows {
  Tensor table;    ///< [rows, the axes that are not indexed...]
  Tensor numbers;  ///< a row for each tuple of indices
};
/// The tuples lie along the last axis of `indices`, which shares its first `batch_dims` with x.
Rows index_rows(const Tensor& x, const Tensor& indices, int64_t batch_dims);
/// x, with the updates put at the tuples of indices, or with `accumulate` added there.
Tensor scatter_rows(const Tensor& x, const Tensor& indices, const Tensor& updates, bool accumulate);

}  // namespace tenon::lowering
