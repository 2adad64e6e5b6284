// Arithmetic, comparisons, logic and casts.
#include <cmath>
#include <limits>
#include <tenon/ops/angles.hpp>
#include <tenon/ops/bits.hpp>

#include "common/onnx/element_types.hpp"
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

using Binary = Tensor (*)(const Tensor&, const Tensor&);

/// Before opset 7, the second operand's axes may line up from `axis` rather than from the end.
void declare_binary(const Registrar& registrar, const char* op, Binary rule) {
  declare(registrar, {op, 2, {"axis", "broadcast"}}, [rule](const Call& call) {
    const Tensor& a = call[0];
    if (!call.attr("broadcast", false) || !call.attrs().has("axis")) return rule(a, call[1]);
    const int64_t axis = normalize_axis(call.attr<int64_t>("axis"), a.rank());
    return rule(a, with_trailing_axes(call[1], a.rank() - axis));
  });
}

Tensor fold_inputs(const Call& call, Binary rule) {
  Tensor result = call[0];
  for (size_t input = 1; input < call.inputs().size(); ++input) result = rule(result, call[input]);
  return result;
}

/// The exponent may be of any type; the result has the base's.
Tensor power(const Tensor& base, const Tensor& exponent) {
  const bool fractional = !is_floating(base.dtype()) && is_floating(exponent.dtype());
  const DType dtype = fractional ? DType::float64 : base.dtype();
  return cast(pow(cast(base, dtype), cast(exponent, dtype)), base.dtype());
}

/// Unless `fmod` is set, the result has the divisor's sign.
Tensor modulo(const Call& call) {
  return call.attr("fmod", false) ? fmod(call[0], call[1]) : floored_remainder(call[0], call[1]);
}

Tensor is_infinite(const Call& call) {
  const Tensor& x = call[0];
  const auto detect = [&](const char* attribute, double infinity) {
    // Nothing equals NaN.
    const double wanted = call.attr(attribute, true) ? infinity : std::nan("");
    return equal(x, scalar_like(x, wanted));
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return logical_or(detect("detect_positive", infinity), detect("detect_negative", -infinity));
}

/// In training, a cast from 16 bits must not round the gradient on its way back.
Tensor converted(const Tensor& x, DType dtype) {
  return cast(is_floating(dtype) && current_mode(x.runtime()).training ? widened(x) : x, dtype);
}

void add_functions(const Registrar& registrar) {
  declare_unary(registrar, "Abs", abs);
  declare_unary(registrar, "Neg", neg);
  declare_unary(registrar, "Sign", sign);
  declare_unary(registrar, "Floor", floor);
  declare_unary(registrar, "Ceil", [](const Tensor& x) { return -floor(-x); });
  declare_unary(registrar, "Round", round);
  declare_unary(registrar, "Reciprocal", [](const Tensor& x) { return 1 / x; });
  declare_unary(registrar, "Sqrt", sqrt);
  declare_unary(registrar, "Exp", exp);
  declare_unary(registrar, "Log", log);
  declare_unary(registrar, "Erf", [](const Tensor& x) {
    return is_floating(x.dtype()) ? erf(x) : cast(erf(cast(x, DType::float64)), x.dtype());
  });
  declare_unary(registrar, "Sin", sin);
  declare_unary(registrar, "Cos", cos);
  declare_unary(registrar, "Tan", [](const Tensor& x) { return sin(x) / cos(x); });
  declare_unary(registrar, "Asin", asin);
  declare_unary(registrar, "Acos", acos);
  declare_unary(registrar, "Atan", atan);
  declare_unary(registrar, "Sinh", hyperbolic_sine);
  declare_unary(registrar, "Cosh", hyperbolic_cosine);
  declare_unary(registrar, "Tanh", tanh);
  declare_unary(registrar, "Asinh", inverse_hyperbolic_sine);
  declare_unary(registrar, "Acosh", inverse_hyperbolic_cosine);
  declare_unary(registrar, "Atanh", inverse_hyperbolic_tangent);
}

void add_logic(const Registrar& registrar) {
  declare_binary(registrar, "Equal", equal);
  declare_binary(registrar, "Less", less);
  declare_binary(registrar, "LessOrEqual", less_equal);
  declare_binary(registrar, "Greater", greater);
  declare_binary(registrar, "GreaterOrEqual", greater_equal);
  declare_binary(registrar, "And", logical_and);
  declare_binary(registrar, "Or", logical_or);
  declare_binary(registrar, "Xor", differ);
  declare_unary(registrar, "Not", logical_not);
  declare_unary(registrar, "IsNaN", is_nan);
  declare(registrar, {"IsInf", 1, {"detect_negative", "detect_positive"}}, is_infinite);
  declare(registrar, {"Where", 3},
          [](const Call& call) { return where(call[0], call[1], call[2]); });
}

void add_bits(const Registrar& registrar) {
  declare_binary(registrar, "BitwiseAnd", bitwise_and);
  declare_binary(registrar, "BitwiseOr", bitwise_or);
  declare_binary(registrar, "BitwiseXor", bitwise_xor);
  declare_unary(registrar, "BitwiseNot",
                [](const Tensor& x) { return bitwise_xor(x, scalar_like(x, int64_t{-1})); });
  declare(registrar, {"BitShift", 2, {"direction"}, 11}, [](const Call& call) {
    require(call.attrs().has("direction"), "its direction is missing");
    const bool left = choice(call, "direction", {"LEFT", "RIGHT"}) == "LEFT";
    return left ? shift_left(call[0], call[1]) : shift_right(call[0], call[1]);
  });
  declare_exact(registrar, {"BitCast", 1, {"to"}, 26}, [](const Call& call) {
    const DType dtype = dtype_from(call.attr<int64_t>("to"));
    return cast(reinterpret(call[0], dtype == DType::boolean ? DType::uint8 : dtype), dtype);
  });
}

}  // namespace

void add_arithmetic(const Registrar& registrar) {
  add_functions(registrar);
  add_logic(registrar);
  add_bits(registrar);

  declare_binary(registrar, "Add", add);
  declare_binary(registrar, "Sub", sub);
  declare_binary(registrar, "Mul", mul);
  declare_binary(registrar, "Div", div);
  declare_binary(registrar, "Pow", power);
  declare(registrar, {"Mod", 2, {"fmod"}}, modulo);

  declare(registrar, {"Max", any_number},
          [](const Call& call) { return fold_inputs(call, maximum); });
  declare(registrar, {"Min", any_number},
          [](const Call& call) { return fold_inputs(call, minimum); });
  declare(registrar, {"Sum", any_number}, [](const Call& call) { return fold_inputs(call, add); });
  declare(registrar, {"Mean", any_number}, [](const Call& call) {
    return fold_inputs(call, add) / static_cast<double>(call.inputs().size());
  });

  // Saturation and rounding modes concern the 8-bit floats alone.
  declare_exact(registrar, {"Cast", 1, {"to", "saturate", "round_mode"}, 6}, [](const Call& call) {
    return converted(call[0], dtype_from(call.attr<int64_t>("to")));
  });
  declare_exact(registrar, {"CastLike", 2, {"saturate", "round_mode"}},
                [](const Call& call) { return converted(call[0], call[1].dtype()); });
}

}  // namespace tenon::onnx
