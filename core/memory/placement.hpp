// Where a tensor's elements lie: on which device, and in a workspace or in ordinary memory.
#pragma once

#include <tenon/tensor.hpp>

namespace tenon::core {

/// The data behind a tensor, once it is there. Fails if it has none, or has lost its memory.
Tensor data_of(const Tensor& tensor);

/// Row-major and uninitialised; in ordinary memory unless a workspace is given.
Tensor allocate_like(const Tensor& tensor, tn_device* device, tn_workspace* workspace = nullptr);
Tensor copy_to(const Tensor& data, tn_device* device, tn_workspace* workspace = nullptr);

/// Data that lies in a workspace, copied out of it; any other tensor as it is.
Tensor lasting(const Tensor& tensor);

/// The value of a variable or of a graph's constant. It outlasts every scope, and while it is held
/// its memory can be neither collected nor written in place by a program.
class Kept {
 public:
  Kept() = default;
  explicit Kept(const Tensor& tensor);
  Kept(Kept&&) noexcept = default;
  Kept& operator=(Kept other) noexcept {
    std::swap(tensor_, other.tensor_);
    return *this;
  }
  ~Kept();

  const Tensor& operator*() const { return tensor_; }
  const Tensor* operator->() const { return &tensor_; }

 private:
  Tensor tensor_;
};

/// `deed` ends "it cannot be ...".
void check_not_kept(const Tensor& tensor, const char* deed);

}  // namespace tenon::core
