// The normalisation layers.
#pragma once

#include <tenon/ops.hpp>

#include "scope.hpp"

namespace tenon::nn {

/// Of each channel, axis 1. It follows the mode, as batch_norm() does.
class BatchNorm {
 public:
  BatchNorm(const Scope& scope, int64_t channels)
      : scope_(scope),
        weight_(scope.weight("weight", {channels}, Distribution::constant(1))),
        bias_(scope.weight("bias", {channels}, Distribution::constant(0))),
        mean_(scope.weight("running_mean", {channels}, Distribution::constant(0))),
        variance_(scope.weight("running_var", {channels}, Distribution::constant(1))) {}

  Tensor operator()(const Tensor& x) const {
    const ModeScope named = scope_.enter();
    return batch_norm(x, weight_, bias_, mean_, variance_);
  }

 private:
  Scope scope_;
  Tensor weight_;
  Tensor bias_;
  Tensor mean_;
  Tensor variance_;
};

/// Over the last axis.
class LayerNorm {
 public:
  LayerNorm(const Scope& scope, int64_t width)
      : scope_(scope),
        weight_(scope.weight("weight", {width}, Distribution::constant(1))),
        bias_(scope.weight("bias", {width}, Distribution::constant(0))) {}

  Tensor operator()(const Tensor& x) const {
    const ModeScope named = scope_.enter();
    return layer_norm(x, weight_, bias_);
  }

 private:
  Scope scope_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace tenon::nn
