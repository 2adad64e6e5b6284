// Cutting and joining for the rules that keep their operands' types. As between any two ops,
// 16-bit floats and their gradients pass in float32.
#pragma once

#include "lowerings.hpp"

namespace tenon::onnx {

/// `cut` makes parts of a tensor.
template <class Cut>
Tensors cut_unrounded(const Tensor& x, Cut cut) {
  Tensors parts = cut(widened(x));
  for (Tensor& part : parts) part = cast(part, x.dtype());
  return parts;
}

/// At least one part, along a new axis or one that they have.
inline Tensor joined_unrounded(Tensors parts, int64_t axis, bool is_new_axis) {
  const DType dtype = parts[0].dtype();
  for (Tensor& part : parts) part = widened(part);
  return cast(is_new_axis ? stacked(parts, axis) : concat(parts, axis), dtype);
}

}  // namespace tenon::onnx
