// Ops along axes.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

Shape reduced_shape(const Call& call, bool keep_dims) {
  constexpr int64_t gone = -1;
  Shape shape = call[0].shape();
  for (const int64_t axis : axes_attr(call, call[0].rank())) shape[axis] = keep_dims ? 1 : gone;
  std::erase(shape, gone);
  return shape;
}

Rule reduction(Types types) {
  return [types](const Call& call) {
    check_signature(call, 1, {"axes", "keep_dims"});
    check_types(types, call.inputs());
    return like(call[0], reduced_shape(call, call.attr<bool>("keep_dims")));
  };
}

Shape axes_of(const Call& call) { return call.attr<Shape>("axes"); }

/// A tensor of the result's shape, made to broadcast against the input.
Tensor with_axes_kept(const Call& call, const Tensor& reduced) {
  return reduced.rank() == 0 ? reduced : reshape_to(reduced, reduced_shape(call, true));
}

Results sum_gradient(const Backward& call) {
  return broadcast_to(with_axes_kept(call, call.dy()), call[0].shape());
}

Results mean_lowering(const Call& call) {
  const Tensor& x = call[0];
  // A narrow integer holds its mean, but neither the sum nor the count.
  const bool is_narrow = is_integer(x.dtype()) && size_of(x.dtype()) < 8;
  const Tensor total =
      sum(is_narrow ? cast(x, DType::int64) : x, axes_of(call), call.attr<bool>("keep_dims"));
  return cast(total / count_along(x, axes_of(call)), x.dtype());
}

Results mean_gradient(const Backward& call) {
  const Tensor share = divided(call.dy(), count_along(call[0], axes_of(call)));
  return broadcast_to(with_axes_kept(call, share), call[0].shape());
}

/// dy times the product of the other elements. Zeros cannot be divided out, so they are multiplied
/// apart: none gives 1, one gives itself (which keeps the second derivative), and more give 0.
Results prod_gradient(const Backward& call) {
  const Tensor& x = call[0];
  const Shape axes = axes_of(call);
  const auto sum_of_others = [&](const Tensor& terms) { return sum(terms, axes, true) - terms; };
  const Tensor one = scalar_like(x, 1);
  const Tensor is_zero = equal(x, scalar_like(x, 0));
  const Tensor factors = where(is_zero, one, x);
  const Tensor other_zeros = sum_of_others(cast(is_zero, x.dtype()));
  const Tensor zeros_product =
      where(less(other_zeros, one), one,
            masked(equal(other_zeros, one), sum_of_others(masked(is_zero, x))));
  return with_axes_kept(call, call.dy()) * (prod(factors, axes, true) / factors) * zeros_product;
}

Results extreme_gradient(const Backward& call) {
  const Tensor is_extreme = equal(call[0], with_axes_kept(call, call.output()));
  const Tensor ties = sum(cast(is_extreme, call[0].dtype()), axes_of(call), true);
  return masked(is_extreme, with_axes_kept(call, call.dy()) / ties);
}

Results argmax_shape(const Call& call) {
  check_signature(call, 1, {"axis"});
  const int64_t axis = axis_attr(call, call[0].rank());
  Shape shape = call[0].shape();
  require(shape[axis] > 0, "axis ", axis, " of ", call[0], " is empty, and so has no largest");
  shape.erase(shape.begin() + axis);
  return Tensor::placeholder(call.runtime(), DType::int64, shape);
}

Results cumsum_shape(const Call& call) {
  check_signature(call, 1, {"axis", "reverse"});
  check_types(Types::number, call.inputs());
  axis_attr(call, call[0].rank());
  return like(call[0]);
}

Results cumsum_gradient(const Backward& call) {
  return cumsum(call.dy(), call.attr<int64_t>("axis"), !call.attr<bool>("reverse"));
}

}  // namespace

void add_reductions(const Registrar& registrar) {
  add_op(registrar, {.name = "sum",
                     .description = "The sum along some axes",
                     .shape = reduction(Types::number),
                     .gradient = sum_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "mean",
                     .description = "The mean along some axes",
                     .shape = reduction(Types::number),
                     .lower = widened(mean_lowering),
                     .gradient = mean_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "prod",
                     .description = "The product along some axes",
                     .shape = reduction(Types::number),
                     .gradient = prod_gradient,
                     .reads = {reads_input(0)}});
  add_op(registrar, {.name = "amax",
                     .description = "The largest along some axes",
                     .shape = reduction(Types::any),
                     .gradient = extreme_gradient,
                     .reads = {reads_input(0) | reads_output()}});
  add_op(registrar, {.name = "amin",
                     .description = "The least along some axes",
                     .shape = reduction(Types::any),
                     .gradient = extreme_gradient,
                     .reads = {reads_input(0) | reads_output()}});
  add_op(registrar, {.name = "argmax",
                     .description = "The place of the largest along an axis",
                     .flags = TN_OP_STOPS_GRADIENT,
                     .shape = argmax_shape});
  add_op(registrar, {.name = "cumsum",
                     .description = "Running sums along an axis",
                     .shape = cumsum_shape,
                     .gradient = cumsum_gradient,
                     .reads = {shapes_only}});
}

}  // namespace tenon::standard
