// What an executor's plans are told apart by.
#pragma once

#include <tenon/tensor.hpp>

namespace tenon {

inline Tensors placeholders_for(std::span<const Tensor> tensors) {
  Tensors placeholders;
  for (const Tensor& tensor : tensors)
    placeholders.push_back(Tensor::placeholder(tensor.runtime(), tensor.dtype(), tensor.shape()));
  return placeholders;
}

inline bool same_types(std::span<const Tensor> left, std::span<const Tensor> right) {
  return std::ranges::equal(left, right, [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && same(a.extents(), b.extents());
  });
}

}  // namespace tenon
