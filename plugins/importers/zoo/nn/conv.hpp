// The convolution layer.
#pragma once

#include <optional>
#include <tenon/ops.hpp>

#include "scope.hpp"

namespace tenon::nn {

struct ConvOptions {
  bool bias = true;
  std::optional<Distribution> weight_start{};
};

/// Over as many spatial axes as the window has.
class Conv {
 public:
  Conv(const Scope& scope, int64_t inputs, int64_t outputs, const Window& window,
       const ConvOptions& options = {})
      : scope_(scope), window_(window) {
    const auto usual = Distribution::by_fan_in(inputs * element_count(window.kernel));
    Shape shape{outputs, inputs};
    shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
    weight_ = scope.weight("weight", shape, options.weight_start.value_or(usual));
    if (options.bias) bias_ = scope.weight("bias", {outputs}, usual);
  }

  Tensor operator()(const Tensor& x) const {
    const ModeScope named = scope_.enter();
    return conv(x, weight_, bias_, window_);
  }

 private:
  Scope scope_;
  Window window_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace tenon::nn
