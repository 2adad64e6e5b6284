// The optimizers' updates.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

/// The first three operands of each.
void check_update(const Call& call) {
  check_types(Types::floating, call.inputs().first(3));
  check_shape("the gradient", call[1], call[0].extents());
  check_shape("the rate", call[2], {});
  number_attr(call, "weight_decay", 0);
}

Tensor decayed_gradient(const Call& call) {
  const auto decay = call.attr<double>("weight_decay");
  return decay == 0 ? call[1] : call[1] + call[0] * decay;
}

Results sgd_shape(const Call& call) {
  check_signature(call, 3, {"momentum", "weight_decay"}, 1);
  check_update(call);
  number_attr(call, "momentum", 0);
  const Tensor& weights = call[0];
  if (!call.has(3)) return like(weights);
  check_operand("the velocity", call[3], weights.dtype(), weights.extents());
  return {like(weights), like(weights)};
}

Results sgd_lowering(const Call& call) {
  Tensor step = decayed_gradient(call);
  if (call.has(3)) step = call[3] * call.attr<double>("momentum") + step;
  return {call[0] - call[2] * step, step};
}

Results adam_shape(const Call& call) {
  check_signature(call, 6, {"beta1", "beta2", "epsilon", "weight_decay", "decoupled"});
  check_update(call);
  const Tensor& weights = call[0];
  check_operand("the step", call[3], DType::int64, {});
  check_operand("the mean", call[4], weights.dtype(), weights.extents());
  check_operand("the square", call[5], weights.dtype(), weights.extents());
  for (const char* key : {"beta1", "beta2"})
    require(number_attr(call, key, 0, 1) < 1, '"', key, "\" must be less than 1");
  number_attr(call, "epsilon", 0);
  return {like(weights), like(weights), like(weights)};
}

Results adam_lowering(const Call& call) {
  const Tensor& rate = call[2];
  const auto beta1 = call.attr<double>("beta1");
  const auto beta2 = call.attr<double>("beta2");
  const auto decay = call.attr<double>("weight_decay");
  const bool decoupled = call.attr<bool>("decoupled");
  const Tensor weights = decoupled && decay != 0 ? call[0] * (1 - rate * decay) : call[0];
  const Tensor gradient = decoupled ? call[1] : decayed_gradient(call);
  const Tensor average = call[4] * beta1 + gradient * (1 - beta1);
  const Tensor square = call[5] * beta2 + gradient * gradient * (1 - beta2);

  const Tensor step = cast(call[3], DType::float64);
  const auto correction = [&](double beta) {
    return cast(1 - pow(scalar_like(step, beta), step), weights.dtype());
  };
  const Tensor deviation = sqrt(square / correction(beta2)) + call.attr<double>("epsilon");
  return {weights - rate / correction(beta1) * (average / deviation), average, square};
}

}  // namespace

void add_optimizers(const Registrar& registrar) {
  add_op(registrar, {.name = "sgd",
                     .description = "A step of gradient descent, with or without momentum",
                     .shape = sgd_shape,
                     .lower = widened(sgd_lowering)});
  add_op(registrar, {.name = "adam",
                     .description = "A step of Adam or AdamW",
                     .shape = adam_shape,
                     .lower = widened(adam_lowering)});
}

}  // namespace tenon::standard
