// The usual layers, with PyTorch's names, shapes and defaults.
#pragma once

#include <tenon/math.hpp>
#include <tenon/nn/module.hpp>

namespace tenon::nn {

struct LinearOptions {
  bool bias = true;
  std::optional<Distribution> weight_start{};
  std::optional<Distribution> bias_start{};
};

class Linear : public Module {
 public:
  Linear(int64_t inputs, int64_t outputs, const LinearOptions& options = {}) {
    const auto usual = Distribution::by_fan_in(inputs);
    weight = parameter("weight", {outputs, inputs}, options.weight_start.value_or(usual));
    if (options.bias) bias = parameter("bias", {outputs}, options.bias_start.value_or(usual));
  }
  Tensor forward(const Tensor& x) override { return linear(x, weight, bias); }

  Tensor weight, bias;
};

struct ConvOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  std::optional<Distribution> weight_start{};
};

/// Over [batch, channels, ...], with this many spatial axes.
template <size_t Axes>
class Conv : public Module {
 public:
  Conv(int64_t inputs, int64_t outputs, int64_t kernel, const ConvOptions& options = {})
      : Conv(inputs, outputs, Shape(Axes, kernel), options) {}

  Conv(int64_t inputs, int64_t outputs, const Shape& kernel, const ConvOptions& options = {})
      : window_{kernel, Shape(Axes, options.stride), Shape(Axes, options.dilation),
                Shape(Axes, options.padding), Shape(Axes, options.padding)},
        groups_(options.groups) {
    require(kernel.size() == Axes, "the kernel ", kernel, " must have ", Axes, " axes");
    require(groups_ > 0 && inputs % groups_ == 0 && outputs % groups_ == 0, inputs, " input and ",
            outputs, " output channels do not divide into ", groups_, " groups");
    Shape shape{outputs, inputs / groups_};
    for (const int64_t extent : kernel) shape.push_back(extent);
    const auto usual = Distribution::by_fan_in(element_count(ShapeView(shape).subspan(1)));
    weight = parameter("weight", shape, options.weight_start.value_or(usual));
    if (options.bias) bias = parameter("bias", {outputs}, usual);
  }
  Tensor forward(const Tensor& x) override { return conv(x, weight, bias, window_, groups_); }

  Tensor weight, bias;

 private:
  Window window_;
  int64_t groups_;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  ///< the batch's share in the running statistics
};

/// Of each channel, axis 1, at any rank.
class BatchNorm : public Module {
 public:
  explicit BatchNorm(int64_t channels, const BatchNormOptions& options = {})
      : weight(parameter("weight", {channels}, Distribution::constant(1))),
        bias(parameter("bias", {channels}, Distribution::constant(0))),
        running_mean(buffer("running_mean", drawn({channels}, Distribution::constant(0)))),
        running_var(buffer("running_var", drawn({channels}, Distribution::constant(1)))),
        options_(options) {}
  Tensor forward(const Tensor& x) override {
    return batch_norm(x, weight, bias, running_mean, running_var, options_.epsilon,
                      1 - options_.momentum);
  }

  Tensor weight, bias, running_mean, running_var;

 private:
  BatchNormOptions options_;
};

/// Over the last axis.
class LayerNorm : public Module {
 public:
  explicit LayerNorm(int64_t width, double epsilon = 1e-5)
      : weight(parameter("weight", {width}, Distribution::constant(1))),
        bias(parameter("bias", {width}, Distribution::constant(0))),
        epsilon_(epsilon) {}
  Tensor forward(const Tensor& x) override { return layer_norm(x, weight, bias, -1, epsilon_); }

  Tensor weight, bias;

 private:
  double epsilon_;
};

/// A table with a row for each of `count` ids.
class Embedding : public Module {
 public:
  Embedding(int64_t count, int64_t width, Distribution start = Distribution::normal(1))
      : weight(parameter("weight", {count, width}, start)) {}
  Tensor forward(const Tensor& ids) override { return gather(weight, ids); }

  Tensor weight;
};

class Dropout : public Module {
 public:
  explicit Dropout(double rate = 0.5) : rate_(rate) {
    require(rate >= 0 && rate <= 1, "a dropout rate lies between 0 and 1, and ", rate, " does not");
  }
  Tensor forward(const Tensor& x) override { return rate_ > 0 ? dropout(x, rate_) : x; }

 private:
  double rate_;
};

struct AttentionOptions {
  bool causal = false;
  bool bias = true;
};

/// Over [batch, length, width]. Its projections are four layers, as in most published models.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t width, int64_t heads, const AttentionOptions& options = {})
      : q_proj(add_module<Linear>("q_proj", width, width, LinearOptions{.bias = options.bias})),
        k_proj(add_module<Linear>("k_proj", width, width, LinearOptions{.bias = options.bias})),
        v_proj(add_module<Linear>("v_proj", width, width, LinearOptions{.bias = options.bias})),
        out_proj(add_module<Linear>("out_proj", width, width, LinearOptions{.bias = options.bias})),
        heads_(heads),
        causal_(options.causal) {
    require(heads > 0 && width % heads == 0, "a width of ", width, " does not divide into ", heads,
            " heads");
  }

  Tensor forward(const Tensor& x) override { return (*this)(x, x, x); }

  using Module::operator();
  /// The mask is that of multi_head_attention().
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const Tensor& mask = {}) {
    const ModeScope named = enter();
    const Tensor q = q_proj(query);
    const Tensor k = k_proj(key);
    return out_proj(multi_head_attention(q, k, v_proj(value), heads_, mask, causal_));
  }

  Linear &q_proj, &k_proj, &v_proj, &out_proj;

 private:
  int64_t heads_;
  bool causal_;
};

}  // namespace tenon::nn
