// The primitives on single elements.
#include <numbers>

#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

/// An operand's gradient, from the forward call and dy. For two operands it has the result's shape.
using Partial = Tensor (*)(const Backward& call, const Tensor& dy);

constexpr uint64_t of_x = reads_input(0);
constexpr uint64_t of_a = reads_input(0);
constexpr uint64_t of_b = reads_input(1);
constexpr uint64_t of_y = reads_output();

struct Slope {
  uint64_t reads;
  Partial partial;
};

Op unary(const char* name, const char* description, Types types, Slope dx) {
  return {.name = name,
          .description = description,
          .shape = elementwise(1, types),
          .gradient = [dx](const Backward& call) { return dx.partial(call, call.dy()); },
          .reads = {dx.reads}};
}

/// Flat wherever it is continuous.
Op stepwise(const char* name, const char* description, Types types, size_t inputs = 1) {
  return {.name = name,
          .description = description,
          .flags = TN_OP_STOPS_GRADIENT,
          .shape = elementwise(inputs, types)};
}

/// With `negate_db`, the second operand's gradient is minus db, negated once it has been summed.
Op binary(const char* name, const char* description, Slope da, Slope db, bool negate_db = false) {
  return {.name = name,
          .description = description,
          .shape = elementwise(2, Types::number),
          .gradient =
              [=](const Backward& call) {
                Tensors gradients(2);
                if (call.needs(0)) gradients[0] = sum_to(da.partial(call, call.dy()), call[0]);
                if (call.needs(1)) gradients[1] = sum_to(db.partial(call, call.dy()), call[1]);
                if (call.needs(1) && negate_db) gradients[1] = -gradients[1];
                return gradients;
              },
          .reads = {da.reads, db.reads}};
}

Op predicate(const char* name, const char* description, size_t inputs, Types types) {
  return {.name = name,
          .description = description,
          .flags = TN_OP_STOPS_GRADIENT,
          .shape = [rule = elementwise(inputs, types)](const Call& call) {
            return Tensor::placeholder(call.runtime(), DType::boolean,
                                       rule(call).tensors[0].shape());
          }};
}

constexpr Slope unchanged{shapes_only,
                          [](const Backward& /*call*/, const Tensor& dy) { return dy; }};

/// All of dy where `high` is the greater, and half of it at a tie.
Tensor share_if_greater(const Tensor& high, const Tensor& low, const Tensor& dy) {
  return where(less(high, low), scalar_like(dy, 0), where(equal(high, low), dy * 0.5, dy));
}
Tensor if_first_greater(const Backward& call, const Tensor& dy) {
  return share_if_greater(call[0], call[1], dy);
}
Tensor if_second_greater(const Backward& call, const Tensor& dy) {
  return share_if_greater(call[1], call[0], dy);
}

constexpr Slope first_greater{of_a | of_b, if_first_greater};
constexpr Slope second_greater{of_a | of_b, if_second_greater};

// At 0 both take the limit, where the plain formulas would give 0 times infinity.
Tensor pow_base_gradient(const Backward& call, const Tensor& dy) {
  const Tensor& b = call[1];
  return dy * (b * pow(call[0], where(equal(b, scalar_like(b, 0)), b, b - 1)));
}
Tensor pow_exponent_gradient(const Backward& call, const Tensor& dy) {
  const Tensor& a = call[0];
  return dy * call.output() * log(where(equal(a, scalar_like(a, 0)), scalar_like(a, 1), a));
}

Tensor squared_radius(const Backward& call) { return call[0] * call[0] + call[1] * call[1]; }

void add_arithmetic(const Registrar& registrar) {
  using B = const Backward&;
  using T = const Tensor&;
  const Op ops[] = {
      unary("neg", "-x", Types::number, {shapes_only, [](B, T dy) { return -dy; }}),
      unary("abs", "|x|", Types::number, {of_x, [](B call, T dy) { return dy * sign(call[0]); }}),
      stepwise("sign", "-1, 0 or 1", Types::number),
      binary("add", "a + b", unchanged, unchanged),
      binary("sub", "a - b", unchanged, unchanged, true),
      binary("mul", "a b", {of_b, [](B call, T dy) { return dy * call[1]; }},
             {of_a, [](B call, T dy) { return dy * call[0]; }}),
      binary("div", "a / b", {of_b, [](B call, T dy) { return dy / call[1]; }},
             {of_b | of_y, [](B call, T dy) { return dy / call[1] * call.output(); }}, true),
      binary("fmod", "The remainder of a / b, with the sign of a", unchanged,
             {of_a | of_b | of_y,
              [](B call, T dy) { return dy * round((call[0] - call.output()) / call[1]); }},
             true),
      binary("pow", "a to the power b", {of_a | of_b, pow_base_gradient},
             {of_a | of_y, pow_exponent_gradient}),
      binary("maximum", "The greater of a and b", first_greater, second_greater),
      binary("minimum", "The lesser of a and b", second_greater, first_greater),
  };
  for (const Op& op : ops) add_op(registrar, op);
}

void add_functions(const Registrar& registrar) {
  using B = const Backward&;
  using T = const Tensor&;
  const auto add_function = [&](const char* name, const char* description, Slope dx) {
    add_op(registrar, unary(name, description, Types::floating, dx));
  };
  add_function("exp", "e to the power x", {of_y, [](B call, T dy) { return dy * call.output(); }});
  add_function("log", "The natural logarithm", {of_x, [](B call, T dy) { return dy / call[0]; }});
  add_function("log1p", "log(1 + x)", {of_x, [](B call, T dy) { return dy / (call[0] + 1); }});
  add_function("sqrt", "The square root",
               {of_y, [](B call, T dy) { return dy / (call.output() * 2); }});
  add_function("sin", "The sine", {of_x, [](B call, T dy) { return dy * cos(call[0]); }});
  add_function("cos", "The cosine", {of_x, [](B call, T dy) { return dy * -sin(call[0]); }});
  add_function("tanh", "The hyperbolic tangent",
               {of_y, [](B call, T dy) { return dy * (1 - call.output() * call.output()); }});
  add_function("erf", "The error function",
               {of_x, [](B call, T dy) {
                  return dy * (exp(-(call[0] * call[0])) * (2 * std::numbers::inv_sqrtpi));
                }});
  Op angle =
      binary("atan2", "The angle of the point (b, a)",
             {of_a | of_b, [](B call, T dy) { return dy * call[1] / squared_radius(call); }},
             {of_a | of_b, [](B call, T dy) { return dy * call[0] / squared_radius(call); }}, true);
  angle.shape = elementwise(2, Types::floating);
  add_op(registrar, angle);
  add_op(registrar, stepwise("floor", "Rounds down", Types::floating));
  add_op(registrar, stepwise("round", "Rounds to the nearest, ties to even", Types::floating));
}

void add_logic(const Registrar& registrar) {
  add_op(registrar, predicate("equal", "a == b", 2, Types::any));
  add_op(registrar, predicate("less", "a < b", 2, Types::any));
  add_op(registrar, predicate("less_equal", "a <= b", 2, Types::any));
  add_op(registrar, predicate("is_nan", "Whether x is not a number", 1, Types::any));
  add_op(registrar, predicate("logical_not", "not x", 1, Types::boolean));
  add_op(registrar, predicate("logical_and", "a and b", 2, Types::boolean));
  add_op(registrar, predicate("logical_or", "a or b", 2, Types::boolean));
}

Results where_shape(const Call& call) {
  check_signature(call, 3);
  require(call[0].dtype() == DType::boolean, "the condition must be bool, not ", call[0].dtype());
  check_types(Types::any, call.inputs().subspan(1));
  return like(call[1], broadcast_shapes(call[0].extents(),
                                        broadcast_shapes(call[1].extents(), call[2].extents())));
}

Results where_gradient(const Backward& call) {
  const Tensor zero = scalar_like(call.dy(), 0);
  Tensors gradients(3);
  if (call.needs(1)) gradients[1] = sum_to(where(call[0], call.dy(), zero), call[1]);
  if (call.needs(2)) gradients[2] = sum_to(where(call[0], zero, call.dy()), call[2]);
  return gradients;
}

Results cast_shape(const Call& call) {
  check_signature(call, 1, {"dtype"});
  const auto dtype = call.attr<DType>("dtype");
  visit_dtype(dtype, [](auto /*known*/) {});
  return Tensor::placeholder(call.runtime(), dtype, call[0].shape());
}

Results cast_gradient(const Backward& call) { return cast(call.dy(), call[0].dtype()); }

Results reinterpret_shape(const Call& call) {
  Results results = cast_shape(call);
  const DType dtype = results.tensors[0].dtype();
  require(dtype != DType::boolean && size_of(dtype) == size_of(call[0].dtype()), "the bits of ",
          call[0].dtype(), " cannot be read as ", dtype, "; it takes numbers of the same size");
  return results;
}

void add_bits(const Registrar& registrar) {
  add_op(registrar, stepwise("bitwise_and", "The bits in both a and b", Types::integer, 2));
  add_op(registrar, stepwise("bitwise_or", "The bits in a or b", Types::integer, 2));
  add_op(registrar, stepwise("bitwise_xor", "The bits in which a and b differ", Types::integer, 2));
  add_op(registrar, stepwise("shift_left", "a << b", Types::integer, 2));
  add_op(registrar, stepwise("shift_right", "a >> b", Types::integer, 2));
  add_op(registrar, {.name = "reinterpret",
                     .description = "The same bits as another element type",
                     .flags = TN_OP_STOPS_GRADIENT,
                     .shape = reinterpret_shape});
}

}  // namespace

void add_elementwise(const Registrar& registrar) {
  add_arithmetic(registrar);
  add_functions(registrar);
  add_logic(registrar);
  add_bits(registrar);
  add_op(registrar, {.name = "where",
                     .description = "a where the condition holds, and else b",
                     .shape = where_shape,
                     .gradient = where_gradient,
                     .reads = {reads_input(0)}});
  add_op(registrar, {.name = "cast",
                     .description = "Converts to another element type",
                     .shape = cast_shape,
                     .gradient = cast_gradient,
                     .reads = {shapes_only}});
}

}  // namespace tenon::standard
