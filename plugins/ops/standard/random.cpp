// Random numbers, and dropout.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

Results random_uniform_shape(const Call& call) {
  check_signature(call, 1, {"shape"});
  check_operand("the state", call[0], DType::int64, Shape{2});
  return Tensor::placeholder(call.runtime(), DType::float32, call.attr<Shape>("shape"));
}

Results dropout_shape(const Call& call) {
  check_signature(call, 1, {"rate"});
  check_types(Types::floating, call.inputs());
  number_attr(call, "rate", 0, 1);
  return like(call[0]);
}

Results dropout_lowering(const Call& call) {
  const Tensor& x = call[0];
  const auto rate = call.attr<double>("rate");
  const tn_mode mode = current_mode(call.runtime());
  if (!mode.training || rate == 0) return x;

  Tensor state;
  check(tn_random_next(call.runtime().get(), state.out()));
  const Tensor draws = random_uniform(state, x.shape());
  return masked(greater_equal(draws, scalar_like(draws, rate)),
                rate < 1 ? x * (1 / (1 - rate)) : x);
}

}  // namespace

void add_random(const Registrar& registrar) {
  add_op(registrar, {.name = "random_uniform",
                     .description = "Numbers in [0, 1), from a key and a counter",
                     .flags = TN_OP_STOPS_GRADIENT,
                     .shape = random_uniform_shape});
  add_op(registrar, {.name = "dropout",
                     .description = "In training, zeroes elements at random",
                     .flags = TN_OP_MODAL,
                     .shape = dropout_shape,
                     .lower = dropout_lowering});
}

}  // namespace tenon::standard
