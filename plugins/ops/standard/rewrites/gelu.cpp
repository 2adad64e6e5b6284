// Recognises GELU by what it computes, since every exporter orders the operations differently: the
// product of x, of (1 + gate) and of constants that come to 1/2, where the gate is erf or tanh of
// the right polynomial in x.
#include "gelu.hpp"

#include <array>
#include <cmath>

#include "rewrites/patterns.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> product(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

/// `tensor` as a polynomial in x, if it is one within `depth` ops.
std::optional<Cubic> as_cubic(const Tensor& tensor, const Tensor& x, int depth = 6) {
  if (tensor.is(x)) return Cubic{0, 1};
  if (const auto constant = uniform_value(tensor)) return Cubic{*constant};
  const Call call = origin_of(tensor);
  if (depth > 0 && call.is("neg")) {
    const auto operand = as_cubic(call[0], x, depth - 1);
    return operand ? product(*operand, Cubic{-1}) : std::nullopt;
  }
  if (depth == 0 || !(call.is("add") || call.is("mul") || call.is("div"))) return std::nullopt;
  auto a = as_cubic(call[0], x, depth - 1);
  const auto b = a ? as_cubic(call[1], x, depth - 1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (call.is("mul")) return product(*a, *b);
  if (call.is("div")) {
    return *b == Cubic{b->front()} ? product(*a, Cubic{1 / b->front()}) : std::nullopt;
  }
  for (size_t power = 0; power < a->size(); ++power) (*a)[power] += (*b)[power];
  return a;
}

/// Constants are rounded to their type, and are often written with six digits.
bool is_close(const std::optional<Cubic>& found, const Cubic& wanted, DType dtype) {
  const double tolerance = size_of(dtype) == 2 ? 1e-2 : 1e-5;
  return found && std::equal(wanted.begin(), wanted.end(), found->begin(),
                             [&](double a, double b) { return std::abs(a - b) <= tolerance * a; });
}

/// What a tensor is made from by nothing but adding and multiplying by constants.
Tensor beneath_constants(const Tensor& tensor) {
  const Tensor base = unscaled(tensor).base;
  const Call call = origin_of(base);
  const auto shifted = call.is("add") ? with_constant(call) : std::nullopt;
  return shifted ? unscaled(shifted->operand).base : base;
}

/// GELU, if factor * x * gated is that.
Tensor match(double factor, const Tensor& x, const Tensor& gated) {
  const Tensor gate = beneath_constants(gated);
  const Call call = origin_of(gate);
  const bool approximate = call.is("tanh");
  if (!approximate && !call.is("erf")) return {};
  const Cubic argument = approximate ? Cubic{0, gelu_tanh_scale, 0, gelu_tanh_scale * gelu_cubic}
                                     : Cubic{0, gelu_erf_scale};
  const bool matches = factor > 0 && same(gated.extents(), x.extents()) &&
                       is_close(as_cubic(gated, gate), {0.5 / factor, 0.5 / factor}, x.dtype()) &&
                       is_close(as_cubic(call[0], x), argument, x.dtype());
  return matches ? gelu(x, approximate) : Tensor();
}

Results recognise_gelu(const Call& call) {
  const auto outer = as_scaled(call);
  const Call factors = outer ? origin_of(outer->base) : call;
  if (!factors.is("mul")) return {};
  const double factor = outer ? outer->factor : 1;
  for (size_t side = 0; side < 2; ++side) {
    const Tensor& gated = factors[1 - side];
    // A constant beside x may be the 1/2, or a part of x.
    Tensor found = match(factor, factors[side], gated);
    if (const auto inner = as_scaled(origin_of(factors[side])); inner && !found)
      found = match(factor * inner->factor, inner->base, gated);
    if (found) return found;
  }
  return {};
}

}  // namespace

void add_gelu_rewrites(const Registrar& registrar) {
  add_rewrite(registrar, "mul", recognise_gelu);
  add_rewrite(registrar, "div", recognise_gelu);
}

}  // namespace tenon::standard
