// The fully connected layer.
#pragma once

#include <optional>
#include <tenon/ops.hpp>

#include "scope.hpp"

namespace tenon::nn {

struct LinearOptions {
  bool bias = true;
  std::optional<Distribution> weight_start{};
  std::optional<Distribution> bias_start{};
};

/// x weight^T + bias, over the last axis.
class Linear {
 public:
  Linear(const Scope& scope, int64_t inputs, int64_t outputs, const LinearOptions& options = {})
      : scope_(scope),
        weight_(scope.weight("weight", {outputs, inputs},
                             options.weight_start.value_or(Distribution::by_fan_in(inputs)))) {
    if (options.bias) {
      bias_ = scope.weight("bias", {outputs},
                           options.bias_start.value_or(Distribution::by_fan_in(inputs)));
    }
  }

  Tensor operator()(const Tensor& x) const {
    const ModeScope named = scope_.enter();
    const Tensor product = matmul(x, weight_, false, true);
    return bias_ ? product + bias_ : product;
  }

 private:
  Scope scope_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace tenon::nn
