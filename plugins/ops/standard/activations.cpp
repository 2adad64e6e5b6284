// Activation functions, all composites. Each *_backward is differentiated through its lowering.
#include <cmath>
#include <numbers>

#include "checks.hpp"
#include "formulas.hpp"
#include "gelu.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

Results stop_gradient_lowering(const Call& call) { return reshape(call[0], {}, call[0].rank()); }

Results sigmoid_lowering(const Call& call) { return 1 / (exp(-call[0]) + 1); }

Results sigmoid_gradient(const Backward& call) {
  return call.dy() * (call.output() * (1 - call.output()));
}

Results relu_lowering(const Call& call) { return maximum(call[0], scalar_like(call[0], 0)); }

Results relu_gradient(const Backward& call) { return relu_backward(call.dy(), call.output()); }

Results relu_backward_lowering(const Call& call) {
  return masked(greater(call[1], scalar_like(call[1], 0)), call[0]);
}

Rule with_bounds(size_t inputs, Types types) {
  return [rule = elementwise(inputs, types, {"min", "max"})](const Call& call) {
    Results results = rule(call);
    require(!std::isnan(call.attr<double>("min")) && !std::isnan(call.attr<double>("max")),
            "a bound is NaN; leave a side open with an infinity");
    return results;
  };
}

Tensor bound(const Call& call, const char* key) {
  return scalar_like(call[0], call.attr<double>(key));
}

Results clamp_lowering(const Call& call) {
  return minimum(maximum(call[0], bound(call, "min")), bound(call, "max"));
}

Results clamp_gradient(const Backward& call) {
  return clamp_backward(call.dy(), call.output(), call.attr<double>("min"),
                        call.attr<double>("max"));
}

Results clamp_backward_lowering(const Call& call) {
  const Tensor& y = call[1];
  return masked(logical_and(less(bound(call, "min"), y), less(y, bound(call, "max"))), call[0]);
}

/// GELU is x (1 + gate) / 2.
Tensor gelu_gate(const Tensor& x, bool approximate) {
  if (!approximate) return erf(x * gelu_erf_scale);
  return tanh(x * (x * x * (gelu_tanh_scale * gelu_cubic) + gelu_tanh_scale));
}

Results gelu_lowering(const Call& call) {
  return call[0] * 0.5 * (gelu_gate(call[0], call.attr<bool>("approximate")) + 1);
}

Results gelu_gradient(const Backward& call) {
  return gelu_backward(call.dy(), call[0], call.attr<bool>("approximate"));
}

Results gelu_backward_lowering(const Call& call) {
  const Tensor& x = call[1];
  const bool approximate = call.attr<bool>("approximate");
  const Tensor gate = gelu_gate(x, approximate);
  const Tensor gate_slope =
      approximate
          ? (1 - gate * gate) * (x * x * (3 * gelu_tanh_scale * gelu_cubic) + gelu_tanh_scale)
          : exp(x * x * -0.5) * (2 * std::numbers::inv_sqrtpi * gelu_erf_scale);
  return call[0] * ((gate + 1 + x * gate_slope) * 0.5);
}

Rule along_axis(size_t inputs) {
  return [inputs](const Call& call) {
    check_signature(call, inputs, {"axis"});
    check_types(Types::floating, call.inputs());
    axis_attr(call, call[0].rank());
    check_shape("y", call.optional(1), call[0].extents());
    return like(call[0]);
  };
}

Tensor sum_along_axis(const Call& call, const Tensor& x) {
  return sum(x, {call.attr<int64_t>("axis")}, true);
}

/// Less its largest along the axis, so that exp() cannot overflow.
Tensor shifted_input(const Call& call) {
  return call[0] - amax(call[0], {call.attr<int64_t>("axis")}, true);
}

Results softmax_lowering(const Call& call) {
  const Tensor weights = exp(shifted_input(call));
  return weights / sum_along_axis(call, weights);
}

Results softmax_gradient(const Backward& call) {
  return softmax_backward(call.dy(), call.output(), call.attr<int64_t>("axis"));
}

Results softmax_backward_lowering(const Call& call) {
  return call[1] * (call[0] - sum_along_axis(call, call[0] * call[1]));
}

Results log_softmax_lowering(const Call& call) {
  const Tensor shifted = shifted_input(call);
  return shifted - log(sum_along_axis(call, exp(shifted)));
}

Results log_softmax_gradient(const Backward& call) {
  return call.dy() - exp(call.output()) * sum_along_axis(call, call.dy());
}

}  // namespace

void add_activations(const Registrar& registrar) {
  add_op(registrar, {.name = "stop_gradient",
                     .description = "x, as a constant",
                     .flags = TN_OP_STOPS_GRADIENT,
                     .shape = elementwise(1, Types::any),
                     .lower = stop_gradient_lowering});
  add_op(registrar, {.name = "sigmoid",
                     .description = "1 / (1 + exp(-x))",
                     .shape = elementwise(1, Types::floating),
                     .lower = widened(sigmoid_lowering),
                     .gradient = sigmoid_gradient,
                     .reads = {reads_output()}});
  add_op(registrar, {.name = "relu",
                     .description = "x where it is positive, and else 0",
                     .shape = elementwise(1, Types::number),
                     .lower = relu_lowering,
                     .gradient = relu_gradient,
                     .reads = {reads_output()}});
  add_op(registrar, {.name = "relu_backward",
                     .description = "The gradient of relu",
                     .shape = elementwise(2, Types::floating),
                     .lower = relu_backward_lowering});
  add_op(registrar, {.name = "clamp",
                     .description = "x, held between two bounds",
                     .shape = with_bounds(1, Types::number),
                     .lower = clamp_lowering,
                     .gradient = clamp_gradient,
                     .reads = {reads_output()}});
  add_op(registrar, {.name = "clamp_backward",
                     .description = "The gradient of clamp",
                     .shape = with_bounds(2, Types::floating),
                     .lower = clamp_backward_lowering});
  add_op(registrar, {.name = "gelu",
                     .description = "The Gaussian error linear unit",
                     .shape = elementwise(1, Types::floating, {"approximate"}),
                     .lower = widened(gelu_lowering),
                     .gradient = gelu_gradient,
                     .reads = {reads_input(0)}});
  add_op(registrar, {.name = "gelu_backward",
                     .description = "The gradient of gelu",
                     .shape = elementwise(2, Types::floating, {"approximate"}),
                     .lower = widened(gelu_backward_lowering)});
  add_op(registrar, {.name = "softmax",
                     .description = "exp(x) / sum(exp(x)) along an axis",
                     .shape = along_axis(1),
                     .lower = widened(softmax_lowering),
                     .gradient = softmax_gradient,
                     .reads = {reads_output()}});
  add_op(registrar, {.name = "softmax_backward",
                     .description = "The gradient of softmax",
                     .shape = along_axis(2),
                     .lower = widened(softmax_backward_lowering)});
  add_op(registrar, {.name = "log_softmax",
                     .description = "The logarithm of softmax",
                     .shape = along_axis(1),
                     .lower = widened(log_softmax_lowering),
                     .gradient = log_softmax_gradient,
                     .reads = {reads_output()}});
}

}  // namespace tenon::standard
