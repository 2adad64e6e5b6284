// Cutting, joining, reversing, repeating and padding, from the standard views.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// Successive parts along an axis, whose sizes must add up to its extent.
Tensors split_into(const Tensor& x, int64_t axis, const Shape& sizes);
/// The parts, all of one shape, along a new axis.
Tensor stacked(std::span<const Tensor> parts, int64_t axis);
/// x at one place along an axis, without that axis.
Tensor slice_at(const Tensor& x, int64_t axis, int64_t place);
/// The inverse of stacked().
Tensors unstacked(const Tensor& x, int64_t axis);
Tensor reversed(const Tensor& x, const Shape& axes);
/// Turns the first lengths[i] elements of each sequence i around.
Tensor reversed_sequences(const Tensor& x, const Tensor& lengths, int64_t time_axis,
                          int64_t batch_axis);
Tensor tiled(const Tensor& x, const Shape& repeats);

/// Pads one axis with elements of its own. `mode` is "edge", "wrap", "reflect", or "symmetric",
/// which is a reflection that repeats the edge.
Tensor pad_from_inside(const Tensor& x, int64_t axis, int64_t before, int64_t after,
                       std::string_view mode);
/// Pads with a tensor of one element.
Tensor pad_with(const Tensor& x, const Shape& before, const Shape& after, const Tensor& value);

}  // namespace tenon::lowering
