// Functions of single elements: arithmetic, comparisons, logic, activations and casts.
#include <cmath>
#include <tenon/ops/angles.hpp>
#include <tenon/ops/bits.hpp>

#include "channels_last.hpp"
#include "lowerings.hpp"

namespace tenon::tensorflow {
namespace {

using In = const Tensor&;

Tensor one(In x) { return scalar_like(x, 1); }
Tensor zero(In x) { return scalar_like(x, 0); }
Tensor is_zero(In x) { return equal(x, zero(x)); }

/// Leaves integers as they are.
template <Tensor (*Round)(In)>
Tensor rounded(In x) {
  return is_floating(x.dtype()) ? Round(x) : x;
}
Tensor ceiling(In x) { return -floor(-x); }

Tensor floored_quotient(In a, In b) {
  if (is_floating(a.dtype())) return floor(a / b);
  return a / b - cast(differ(floored_remainder(a, b), fmod(a, b)), a.dtype());
}

Tensor truncated_quotient(In a, In b) {
  const Tensor quotient = a / b;
  return is_floating(a.dtype()) ? sign(quotient) * floor(abs(quotient)) : quotient;
}

/// 0 where `guard` is, and else `rule` of an operand. The rule sees 1 in those places, so that
/// nothing infinite reaches the gradient.
template <class Body>
Tensor unless_zero(In guard, In operand, Body rule) {
  const Tensor skipped = is_zero(guard);
  return where(skipped, zero(guard), rule(where(skipped, one(operand), operand)));
}

/// TensorFlow moves a count into the range that the type allows.
Tensor shift_count(In count) {
  return clamp(count, 0, static_cast<double>(8 * size_of(count.dtype()) - 1));
}

DType unsigned_type(int64_t bytes) {
  return bytes == 1   ? DType::uint8
         : bytes == 2 ? DType::uint16
         : bytes == 4 ? DType::uint32
                      : DType::uint64;
}

Tensor bits_of(In x) { return reinterpret(x, unsigned_type(size_of(x.dtype()))); }

/// Along a new last axis: the bits, moved down by 0, by `width`, by twice that...
Tensor fields_of(In bits, int64_t width) {
  const Tensor shifts = multiples(bits.runtime(), 8 * size_of(bits.dtype()) / width, width);
  return shift_right(with_axis(bits, -1), cast(shifts, bits.dtype()));
}

Tensor count_bits(In x) {
  const Tensor ones = bitwise_and(fields_of(bits_of(x), 1), one(bits_of(x)));
  return sum(cast(ones, DType::uint8), {-1});
}

/// A narrower type gets a new last axis, and a wider one uses one up. The low bytes come first.
Tensor bitcast(const Call& call) {
  const DType dtype = dtype_from(call.attr<int64_t>("type"));
  const int64_t from = size_of(call[0].dtype());
  const int64_t to = size_of(dtype);
  if (from == to) return reinterpret(call[0], dtype);
  const Tensor bits = bits_of(call[0]);
  if (from > to) return reinterpret(cast(fields_of(bits, 8 * to), unsigned_type(to)), dtype);
  require(bits.dim(-1) == to / from, "the last axis of ", call[0], " does not make one ", dtype);
  const Tensor wide = cast(bits, unsigned_type(to));
  const Tensor shifts = cast(multiples(call.runtime(), to / from, 8 * from), wide.dtype());
  return reinterpret(sum(shift_left(wide, shifts), {-1}), dtype);
}

struct Unary {
  const char* ops;
  Tensor (*rule)(In);
};

constexpr Unary unary_ops[] = {
    {"Abs", abs},
    {"Neg", neg},
    {"Sign", sign},
    {"Floor", rounded<floor>},
    {"Ceil", rounded<ceiling>},
    {"Round Rint", rounded<round>},
    {"Reciprocal Inv", [](In x) { return 1 / x; }},
    {"Square", [](In x) { return x * x; }},
    {"Sqrt", sqrt},
    {"Rsqrt", [](In x) { return 1 / sqrt(x); }},
    {"Exp", exp},
    {"Expm1", [](In x) { return tanh(x * 0.5) * (exp(x) + 1); }},
    {"Log", log},
    {"Log1p", log1p},
    {"Erf", erf},
    {"Erfc", [](In x) { return 1 + erf(-x); }},
    {"Sin", sin},
    {"Cos", cos},
    {"Tan", [](In x) { return sin(x) / cos(x); }},
    {"Asin", asin},
    {"Acos", acos},
    {"Atan", atan},
    {"Sinh", hyperbolic_sine},
    {"Cosh", hyperbolic_cosine},
    {"Tanh", tanh},
    {"Asinh", inverse_hyperbolic_sine},
    {"Acosh", inverse_hyperbolic_cosine},
    {"Atanh", inverse_hyperbolic_tangent},
    {"IsNan", is_nan},
    {"IsInf", [](In x) { return equal(abs(x), scalar_like(x, HUGE_VAL)); }},
    {"IsFinite", [](In x) { return less(abs(x), scalar_like(x, HUGE_VAL)); }},
    {"LogicalNot", logical_not},
    {"Invert", [](In x) { return scalar_like(x, -1) - x; }},
    {"Relu", relu},
    {"Relu6", [](In x) { return clamp(x, 0, 6); }},
    {"Elu", [](In x) { return elu(x, 1); }},
    {"Selu", [](In x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); }},
    {"Sigmoid", sigmoid},
    {"Softplus", softplus},
    {"Softsign", softsign},
    {"StopGradient", stop_gradient},
};

struct Binary {
  const char* ops;
  Tensor (*rule)(In, In);
};

constexpr Binary binary_ops[] = {
    {"Sub", sub},
    {"Mul", mul},
    {"Div RealDiv", div},
    {"FloorDiv", floored_quotient},
    {"TruncateDiv", truncated_quotient},
    {"Mod TruncateMod", fmod},
    {"FloorMod", floored_remainder},
    {"Pow", pow},
    {"Maximum", maximum},
    {"Minimum", minimum},
    {"Atan2", atan2},
    {"SquaredDifference",
     [](In a, In b) {
       const Tensor gap = a - b;
       return gap * gap;
     }},
    {"DivNoNan", [](In a, In b) { return unless_zero(b, b, [&](In safe) { return a / safe; }); }},
    {"MulNoNan", [](In a, In b) { return where(is_zero(b), zero(a), a) * b; }},
    {"Xdivy", [](In a, In b) { return unless_zero(a, b, [&](In safe) { return a / safe; }); }},
    {"Xlogy", [](In a, In b) { return unless_zero(a, b, [&](In safe) { return a * log(safe); }); }},
    {"Xlog1py",
     [](In a, In b) { return unless_zero(a, b, [&](In safe) { return a * log1p(safe); }); }},
    {"Less", less},
    {"LessEqual", less_equal},
    {"Greater", greater},
    {"GreaterEqual", greater_equal},
    {"LogicalAnd", logical_and},
    {"LogicalOr", logical_or},
    {"BitwiseAnd", bitwise_and},
    {"BitwiseOr", bitwise_or},
    {"BitwiseXor", bitwise_xor},
    {"LeftShift", [](In a, In b) { return shift_left(a, shift_count(b)); }},
    {"RightShift", [](In a, In b) { return shift_right(a, shift_count(b)); }},
};

Tensor apply(Tensor (*rule)(In, In), In a, In b) {
  return in_either_layout({a, b}, [rule](const Tensors& x) { return rule(x[0], x[1]); });
}

/// A number for each channel after a convolution becomes its bias.
Tensor add_or_bias(In x, In addend) {
  const Call origin = origin_of(x);
  if (origin.is("conv") && !origin.has(2) && addend.rank() <= x.rank() &&
      addend.rank() >= x.rank() - 1 && addend.size() == x.dim(1) &&
      addend.dim(1 - x.rank()) == x.dim(1))
    return issue("conv", {origin[0], origin[1], with_shape(addend, {x.dim(1)})}, origin.attrs());
  return x + addend;
}

Tensor add_bias(const Call& call) {
  const Tensor& x = call[0];
  const bool first = has_channels_first(call);
  require(call[1].rank() == 1 && call[1].dim(0) == x.dim(first ? 1 : -1), "a bias of shape ",
          call[1].extents(), " does not fit ", x.extents());
  return first ? add_or_bias(x, with_trailing_axes(call[1], x.rank() - 1))
               : apply(add_or_bias, x, call[1]);
}

/// Shapes that do not broadcast may count as unequal.
Tensor compare(const Call& call, bool wants_equal) {
  const Tensor& a = call[0];
  const Tensor& b = call[1];
  for (int64_t back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const bool clash = a.dim(-back) != b.dim(-back) && a.dim(-back) != 1 && b.dim(-back) != 1;
    if (clash && !call.attr("incompatible_shape_error", true))
      return Tensor::filled(call.runtime(), DType::boolean, {}, !wants_equal);
  }
  return apply(wants_equal ? equal : differ, a, b);
}

Tensor convert(const Call& call) {
  const DType dtype = dtype_from(call.attr<int64_t>("DstT"));
  if (call.attr("Truncate", false) && is_floating(dtype) && is_floating(call[0].dtype()) &&
      size_of(dtype) < size_of(call[0].dtype()))
    fail(TN_UNSUPPORTED, "narrowing floats without rounding is not supported");
  return in_either_layout({call[0]}, [&](const Tensors& x) { return cast(x[0], dtype); });
}

Tensor choose(In condition, In a, In b) {
  return in_either_layout({condition, a, b},
                          [](const Tensors& x) { return where(x[0], x[1], x[2]); });
}

}  // namespace

void add_arithmetic(const Registrar& registrar) {
  for (const Unary& op : unary_ops) {
    declare(registrar, op.ops, "", [rule = op.rule](const Call& call) {
      return in_either_layout({call[0]}, [rule](const Tensors& x) { return rule(x[0]); });
    });
  }
  for (const Binary& op : binary_ops) {
    declare(registrar, op.ops, "",
            [rule = op.rule](const Call& call) { return apply(rule, call[0], call[1]); });
  }
  declare(registrar, "Add AddV2", "",
          [](const Call& call) { return apply(add_or_bias, call[0], call[1]); });
  declare(registrar, "BiasAdd BiasAddV1", "data_format", add_bias);
  declare(registrar, "AddN AccumulateNV2", "shape", [](const Call& call) {
    Tensor total;
    for (const Tensor& term : operands(call)) total = total ? apply(add, total, term) : term;
    return total;
  });
  declare(registrar, "Equal", "incompatible_shape_error",
          [](const Call& call) { return compare(call, true); });
  declare(registrar, "NotEqual", "incompatible_shape_error",
          [](const Call& call) { return compare(call, false); });
  declare(registrar, "ApproximateEqual", "tolerance", [](const Call& call) {
    return less(abs(call[0] - call[1]), scalar_like(call[0], call.attr("tolerance", 1e-5)));
  });
  declare(registrar, "LeakyRelu", "alpha", [](const Call& call) {
    return apply(leaky, call[0], scalar_like(call[0], call.attr("alpha", 0.2)));
  });
  declare(registrar, "ClipByValue", "", [](const Call& call) {
    return apply(maximum, apply(minimum, call[0], call[2]), call[1]);
  });
  declare(registrar, "Bitcast", "type", bitcast);
  declare(registrar, "PopulationCount", "", [](const Call& call) { return count_bits(call[0]); });
  declare(registrar, "Cast", "", convert);
  // The older op lines a vector of conditions up with the first axis.
  declare(registrar, "Select", "", [](const Call& call) {
    return choose(with_trailing_axes(call[0], call[1].rank()), call[1], call[2]);
  });
  declare(registrar, "SelectV2", "",
          [](const Call& call) { return choose(call[0], call[1], call[2]); });
}

}  // namespace tenon::tensorflow
