// Arithmetic with constants, and operands that an op can do without.
#include <cmath>

#include "formulas.hpp"
#include "rewrites/patterns.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

/// x + 0 and the like. An op that is `commutative` may have the identity on either side.
Rule drop_identity(double identity, bool commutative) {
  return [=](const Call& call) -> Results {
    if (uniform_value(call[1]) == identity) return broadcast_to(call[0], result_shape(call));
    if (commutative && uniform_value(call[0]) == identity)
      return broadcast_to(call[1], result_shape(call));
    return {};
  };
}

Results expand_power(const Call& call) {
  const Tensor& x = call[0];
  const double exponent = uniform_value(call[1]).value_or(0);
  Tensor power;
  if (exponent == 1) {
    power = x;
  } else if (exponent == 2) {
    power = x * x;
  } else if (exponent == 3) {
    power = x * x * x;
  } else if (exponent == 4) {
    const Tensor square = x * x;
    power = square * square;
  } else if (exponent == -1) {
    power = 1 / x;
  } else if (exponent == -2) {
    const Tensor inverse = 1 / x;
    power = inverse * inverse;
  } else {
    return {};
  }
  return broadcast_to(power, result_shape(call));
}

/// At a tie, maximum and minimum pass on half of the gradient, and clamp none. So this waits while
/// the mode is training, and meets the op again in the whole step, after it was differentiated.
Results bound_by_constant(const Call& call) {
  if (!is_floating(call[0].dtype()) || current_mode(call.runtime()).training) return {};
  const auto found = with_constant(call);
  if (!found || std::isnan(found->constant)) return {};
  const Tensor bounded = call.is("maximum") ? clamp(found->operand, found->constant, infinity)
                                            : clamp(found->operand, -infinity, found->constant);
  return broadcast_to(bounded, result_shape(call));
}

Results simplify_clamp(const Call& call) {
  const auto min = call.attr<double>("min");
  const auto max = call.attr<double>("max");
  if (min == -infinity && max == infinity) return call[0];
  if (min == 0 && max == infinity) return relu(call[0]);

  const Call inner = origin_of(call[0]);
  if (!inner.is("clamp") && !inner.is("relu")) return {};
  const double low = std::max(min, inner.attr("min", 0.0));
  const double high = std::min(max, inner.attr("max", infinity));
  return low < high ? Results(clamp(inner[0], low, high)) : Results();
}

Results absorb_transposes(const Call& call) {
  const Tensor a = untransposed(call[0]);
  const Tensor b = untransposed(call[1]);
  if (!a && !b) return {};
  return matmul(a ? a : call[0], b ? b : call[1], call.attr<bool>("transpose_a") != bool{a},
                call.attr<bool>("transpose_b") != bool{b});
}

Results drop_zero_bias(const Call& call) {
  if (!call.has(2) || uniform_value(call[2]) != 0.0) return {};
  return issue("conv", {call[0], call[1]}, call.attrs());
}

}  // namespace

void add_arithmetic_rewrites(const Registrar& registrar) {
  add_rewrite(registrar, "add", drop_identity(0, true));
  add_rewrite(registrar, "sub", drop_identity(0, false));
  add_rewrite(registrar, "mul", drop_identity(1, true));
  add_rewrite(registrar, "div", drop_identity(1, false));
  add_rewrite(registrar, "pow", expand_power);
  add_rewrite(registrar, "maximum", bound_by_constant);
  add_rewrite(registrar, "minimum", bound_by_constant);
  add_rewrite(registrar, "clamp", simplify_clamp);
  add_rewrite(registrar, "matmul", absorb_transposes);
  add_rewrite(registrar, "conv", drop_zero_bias);
}

}  // namespace tenon::standard
