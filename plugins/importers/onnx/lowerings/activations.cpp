// Activation functions, and the softmax family.
#include <limits>

#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

Tensor hard_sigmoid(const Tensor& x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}

/// Where the bounds cross, the upper one wins.
Tensor clip(const Call& call) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Tensor x = call[0];
  const Tensor min = call.optional(1);
  const Tensor max = call.optional(2);
  if (is_floating(x.dtype()) && (!min || is_fixed(min)) && (!max || is_fixed(max))) {
    const double high = max ? max.item() : call.attr("max", infinity);
    return clamp(x, std::min(min ? min.item() : call.attr("min", -infinity), high), high);
  }
  require(call.attrs().size() == 0, "bounds that are attributes need a floating-point input");
  if (min) x = maximum(x, with_shape(min, {}));
  return max ? minimum(x, with_shape(max, {})) : x;
}

/// Before opset 7, a list of slopes has one for each channel.
Tensor parametric_relu(const Call& call) {
  const Tensor& x = call[0];
  const Tensor& slope = call[1];
  const bool by_channel = call.version() < 7 && slope.rank() == 1 && x.rank() > 1;
  return leaky(x, by_channel ? with_trailing_axes(slope, x.rank() - 1) : slope);
}

Tensor shrink(const Call& call) {
  const DType dtype = call[0].dtype();
  const Tensor x = is_floating(dtype) ? call[0] : cast(call[0], DType::float64);
  const double bias = call.attr("bias", 0.0);
  const Tensor limit = scalar_like(x, call.attr("lambd", 0.5));
  return cast(
      where(less(x, -limit), x + bias, where(greater(x, limit), x - bias, scalar_like(x, 0))),
      dtype);
}

Tensor hardmax(const Tensor& x, int64_t axis) {
  if (x.size() == 0) return x;
  Shape kept = x.shape();
  kept[axis] = 1;
  const Tensor places = with_trailing_axes(multiples(x.runtime(), x.dim(axis), 1), x.rank() - axis);
  return cast(equal(reshape(argmax(x, axis), kept), places), x.dtype());
}

/// Before opset 13 these run over all the axes from `axis` on, taken as one.
void declare_along_axis(const Registrar& registrar, const char* op,
                        Tensor (*rule)(const Tensor&, int64_t)) {
  declare(registrar, {op, 1, {"axis"}}, [rule](const Call& call) {
    const Tensor& x = call[0];
    const bool flattens = call.version() < 13;
    const int64_t axis = normalize_axis(call.attr<int64_t>("axis", flattens ? 1 : -1), x.rank());
    if (!flattens || axis == x.rank() - 1) return rule(x, axis);
    return reshape(rule(as_matrix(x, axis), 1), x.shape());
  });
}

}  // namespace

void add_activations(const Registrar& registrar) {
  declare_unary(registrar, "Relu", [](const Tensor& x) {
    return is_floating(x.dtype()) ? relu(x) : maximum(x, scalar_like(x, 0));
  });
  declare(registrar, {"Clip", 3, {"min", "max"}}, clip);
  declare(registrar, {"LeakyRelu", 1, {"alpha"}}, [](const Call& call) {
    return leaky(call[0], scalar_like(call[0], call.attr("alpha", 0.01)));
  });
  declare(registrar, {"PRelu", 2}, parametric_relu);
  declare(registrar, {"ThresholdedRelu", 1, {"alpha"}}, [](const Call& call) {
    const Tensor& x = call[0];
    return where(greater(x, scalar_like(x, call.attr("alpha", 1.0))), x, scalar_like(x, 0));
  });
  declare(registrar, {"Shrink", 1, {"bias", "lambd"}}, shrink);

  declare(registrar, {"Elu", 1, {"alpha"}},
          [](const Call& call) { return elu(call[0], call.attr("alpha", 1.0)); });
  declare(registrar, {"Selu", 1, {"alpha", "gamma"}, 6}, [](const Call& call) {
    return call.attr("gamma", 1.0507010221481323) *
           elu(call[0], call.attr("alpha", 1.6732631921768188));
  });
  declare(registrar, {"Celu", 1, {"alpha"}}, [](const Call& call) {
    const double alpha = call.attr("alpha", 1.0);
    if (alpha <= 0) fail(TN_UNSUPPORTED, "an alpha of ", alpha, " is not supported");
    return alpha * elu(call[0] / alpha, 1);
  });
  declare(registrar, {"Gelu", 1, {"approximate"}}, [](const Call& call) {
    return gelu(call[0], choice(call, "approximate", {"none", "tanh"}) == "tanh");
  });

  declare_unary(registrar, "Sigmoid", sigmoid);
  declare(registrar, {"HardSigmoid", 1, {"alpha", "beta"}}, [](const Call& call) {
    return hard_sigmoid(call[0], call.attr("alpha", 0.2), call.attr("beta", 0.5));
  });
  declare(registrar, {"Swish", 1, {"alpha"}}, [](const Call& call) {
    const double alpha = call.attr("alpha", 1.0);
    return call[0] * sigmoid(alpha == 1 ? call[0] : call[0] * alpha);
  });
  declare_unary(registrar, "HardSwish",
                [](const Tensor& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); });
  declare_unary(registrar, "Softplus", softplus);
  declare_unary(registrar, "Softsign", softsign);
  declare_unary(registrar, "Mish", [](const Tensor& x) { return x * tanh(softplus(x)); });

  declare_along_axis(registrar, "Softmax", softmax);
  declare_along_axis(registrar, "LogSoftmax", log_softmax);
  declare_along_axis(registrar, "Hardmax", hardmax);
}

}  // namespace tenon::onnx
