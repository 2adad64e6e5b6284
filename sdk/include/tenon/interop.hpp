// Sharing memory with the program and with other libraries, without a copy. Tenon never writes to
// it, and it must not change while a tensor, or an op that has not finished, uses it.
#pragma once

#include <tenon/current_runtime.hpp>
#include <tenon/tensor.hpp>

namespace tenon {

/// Over row-major elements. `owner`, if there is one, is kept until Tenon is done with them.
template <class T>
Tensor from_blob(const T* data, const Shape& shape, std::shared_ptr<const void> owner = {}) {
  using Owner = std::shared_ptr<const void>;
  auto* kept = new Owner(std::move(owner));
  const auto release = [](void* context) { delete static_cast<Owner*>(context); };
  Tensor tensor;
  if (tn_error* error = tn_tensor_borrow(current_runtime().get(), data, to_c(dtype_of<T>),
                                         shape.data(), shape.size(), release, kept, tensor.out())) {
    release(kept);
    check(error);
  }
  return tensor;
}

/// Takes `managed` over, unless it fails.
inline Tensor from_dlpack(DLManagedTensor* managed) {
  Tensor tensor;
  check(tn_tensor_from_dlpack(current_runtime().get(), managed, tensor.out()));
  return tensor;
}

/// The receiver calls its deleter.
[[nodiscard]] inline DLManagedTensor* to_dlpack(const Tensor& tensor) {
  DLManagedTensor* managed = nullptr;
  check(tn_tensor_to_dlpack(tensor.get(), &managed));
  return managed;
}

}  // namespace tenon
