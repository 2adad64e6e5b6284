// Which weights train, and how they are updated.
#pragma once

#include <tenon/graph.hpp>
#include <unordered_map>

#include "training/settings.hpp"

namespace tenon::core {

class Optimizer {
 public:
  explicit Optimizer(const Settings& settings) : settings_(settings) {}

  /// The floating-point variables of rank 1 or more, but for those that the graph itself updates,
  /// and masks.
  Tensors trainable(const Graph& forward);

  /// Issues the scaling that keeps the norm of all gradients within `clip_norm`.
  void clip(std::span<Tensor> gradients) const;

  /// Issues one weight's update and assigns it. `rate` is float32, and `step` an int64 from 1.
  void update(const Tensor& weight, const Tensor& gradient, const Tensor& rate, const Tensor& step);

  uint64_t state_bytes() const;

 private:
  struct Known {
    Tensor weight;
    bool is_mask = false;
    Tensors state;
  };

  const Tensors& state_of(const Tensor& weight, std::initializer_list<const char*> names);

  const Settings& settings_;
  std::unordered_map<const tn_tensor*, Known> known_;
};

}  // namespace tenon::core
