// Lists of tensors, as lowerings pass them to each other. c/list.h has the contract.
#pragma once

#include <tenon/tensor.hpp>

namespace tenon {

inline Tensor make_list(RuntimeRef runtime, DType dtype, std::span<const Tensor> items) {
  Tensor list;
  check(tn_list_create(runtime.get(), to_c(dtype), handles(items), items.size(), list.out()));
  return list;
}

inline bool is_list(const Tensor& tensor) { return tensor.info().kind == TN_TENSOR_LIST; }

/// Valid while the list is.
inline std::span<const Tensor> items_of(const Tensor& list) {
  if (!is_list(list)) fail(TN_INVALID, "expected a sequence, but found the tensor ", list);
  return borrow(tn_list_items(list.get()), list.dim(0));
}

}  // namespace tenon
