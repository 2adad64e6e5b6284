#include <cmath>

#include "elementwise/steps.hpp"
#include "simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "elementwise/float_steps.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Function>
HWY_INLINE void map_unary(const StepOperands& operands, const Function& function) {
  const auto* x = static_cast<const float*>(operands.inputs[0]);
  auto* y = static_cast<float*>(operands.result);
  for_vectors(operands.count, [&](auto at) HWY_ATTR { at.store(function(at.load(x)), y); });
}

template <class Function>
HWY_INLINE void map_binary(const StepOperands& operands, const Function& function) {
  const auto* a = static_cast<const float*>(operands.inputs[0]);
  const auto* b = static_cast<const float*>(operands.inputs[1]);
  auto* y = static_cast<float*>(operands.result);
  for_vectors(operands.count,
              [&](auto at) HWY_ATTR { at.store(function(at.load(a), at.load(b)), y); });
}

// Flattened, so that constants stay in registers from one vector to the next.
template <Floats (*function)(Floats)>
HWY_FLATTEN void unary(const StepOperands& operands) {
  map_unary(operands, [](Floats x) HWY_ATTR { return function(x); });
}

template <Floats (*function)(Floats, Floats)>
HWY_FLATTEN void binary(const StepOperands& operands) {
  map_binary(operands, [](Floats a, Floats b) HWY_ATTR { return function(a, b); });
}

Floats neg(Floats x) { return hn::Neg(x); }
Floats abs(Floats x) { return hn::Abs(x); }
Floats sqrt(Floats x) { return hn::Sqrt(x); }
// Rounding keeps the sign of a zero, which the baseline's emulation would lose.
Floats floor(Floats x) { return hn::CopySign(hn::Floor(x), x); }
Floats round(Floats x) { return hn::CopySign(hn::Round(x), x); }
Floats sign(Floats x) {
  return hn::IfThenElse(hn::Abs(x) > splat(0), hn::CopySignToAbs(splat(1), x), x);
}
Floats relu(Floats x) { return hn::IfThenZeroElse(x < splat(0), x); }

Floats add(Floats a, Floats b) { return a + b; }
Floats sub(Floats a, Floats b) { return a - b; }
Floats mul(Floats a, Floats b) { return a * b; }
Floats div(Floats a, Floats b) { return a / b; }
Floats relu_backward(Floats dy, Floats y) { return hn::IfThenElseZero(y > splat(0), dy); }

template <math::Distribution (*distribution)(Floats)>
Floats gelu(Floats x) {
  return x * distribution(x).below;
}

template <math::Distribution (*distribution)(Floats)>
Floats gelu_backward(Floats dy, Floats x) {
  const auto [below, density] = distribution(x);
  return dy * hn::MulAdd(x, density, below);
}

void clamp(const StepOperands& operands) {
  map_unary(operands, [min = splat(operands.min), max = splat(operands.max)](Floats x)
                          HWY_ATTR { return math::at_most(math::at_least(x, min), max); });
}

void clamp_backward(const StepOperands& operands) {
  map_binary(operands, [min = splat(operands.min), max = splat(operands.max)](Floats dy, Floats y)
                           HWY_ATTR { return hn::IfThenElseZero(hn::And(y > min, y < max), dy); });
}

// Norms and activations raise to a constant 2 or 3, and their gradients to 1 or 2.
void pow(const StepOperands& operands) {
  const auto* bases = static_cast<const float*>(operands.inputs[0]);
  const auto* exponents = static_cast<const float*>(operands.inputs[1]);
  const float first = exponents[0];
  const bool is_constant =
      std::memcmp(exponents, exponents + 1, (operands.count - 1) * sizeof(float)) == 0;
  if (is_constant && (first == 1 || first == 2 || first == 3)) {
    map_unary(operands, [first](Floats x) HWY_ATTR {
      return first == 1 ? x : first == 2 ? x * x : x * x * x;
    });
    return;
  }
  for (int64_t at = 0; at < operands.count; ++at) {
    static_cast<float*>(operands.result)[at] = std::pow(bases[at], exponents[at]);
  }
}

StepFunction find_step(std::string_view op) {
  static constexpr NamedStep steps[] = {
      {"neg", unary<neg>},
      {"abs", unary<abs>},
      {"sign", unary<sign>},
      {"sqrt", unary<sqrt>},
      {"floor", unary<floor>},
      {"round", unary<round>},
      {"exp", unary<math::exp>},
      {"log", unary<math::log>},
      {"log1p", unary<math::log1p>},
      {"tanh", unary<math::tanh>},
      {"erf", unary<math::erf>},
      {"sigmoid", unary<math::sigmoid>},
      {"add", binary<add>},
      {"sub", binary<sub>},
      {"mul", binary<mul>},
      {"div", binary<div>},
      {"pow", pow},
      {"maximum", binary<math::maximum>},
      {"minimum", binary<math::minimum>},
      {"relu", unary<relu>},
      {"relu_backward", binary<relu_backward>},
      {"clamp", clamp},
      {"clamp_backward", clamp_backward},
      {"gelu", unary<gelu<math::normal>>},
      {"gelu_backward", binary<gelu_backward<math::normal>>},
      {"approximate_gelu", unary<gelu<math::nearly_normal>>},
      {"approximate_gelu_backward", binary<gelu_backward<math::nearly_normal>>},
  };
  return find_in(steps, op);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

StepFunction float_step(Isa isa, std::string_view op) { return TENON_FOR_ISA(isa, find_step)(op); }

}  // namespace tenon::cpu
#endif
