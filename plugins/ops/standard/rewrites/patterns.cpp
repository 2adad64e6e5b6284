#include "rewrites/patterns.hpp"

#include <cstring>

#include "checks.hpp"
#include "formulas.hpp"

namespace tenon::standard {

Shape result_shape(const Call& call) {
  Tensor result;
  check(tn_infer(call.get(), result.out()));
  return result.shape();
}

std::optional<double> uniform_value(const Tensor& tensor) {
  const Call origin = origin_of(tensor);
  if (origin.is("broadcast") || origin.is("reshape")) return uniform_value(origin[0]);
  if (!tensor.is_data() || tensor.size() == 0) return std::nullopt;

  // All elements are alike if the bytes equal themselves, moved along by one element.
  const Tensor host = tensor.to_host();
  const auto* bytes = static_cast<const std::byte*>(host.data());
  const int64_t width = size_of(host.dtype());
  if (std::memcmp(bytes, bytes + width, host.bytes() - width) != 0) return std::nullopt;
  return visit_dtype(host.dtype(),
                     [&]<class T>(T) { return element_cast<double>(*host.data<T>()); });
}

std::optional<WithConstant> with_constant(const Call& call) {
  if (const auto constant = uniform_value(call[1])) return WithConstant{call[0], *constant};
  if (const auto constant = uniform_value(call[0])) return WithConstant{call[1], *constant};
  return std::nullopt;
}

std::optional<Scaled> as_scaled(const Call& call) {
  std::optional<Scaled> scaled;
  if (call.is("mul")) {
    if (const auto found = with_constant(call)) scaled = {found->operand, found->constant};
  } else if (call.is("div")) {
    if (const auto divisor = uniform_value(call[1])) scaled = {call[0], 1 / *divisor};
  }
  if (!scaled || !is_floating(call[0].dtype()) || !same(scaled->base.extents(), result_shape(call)))
    return std::nullopt;
  return scaled;
}

Scaled unscaled(const Tensor& tensor) {
  Scaled whole{tensor};
  while (const auto step = as_scaled(origin_of(whole.base)))
    whole = {step->base, whole.factor * step->factor};
  return whole;
}

Tensor untransposed(const Tensor& tensor) {
  const Call origin = origin_of(tensor);
  const int64_t rank = tensor.rank();
  if (!origin.is("permute") || rank < 2) return {};
  const Shape swapped = joined(axis_range(0, rank - 2), Shape{rank - 1, rank - 2});
  return axes_attr(origin, rank) == swapped ? origin[0] : Tensor();
}

}  // namespace tenon::standard
