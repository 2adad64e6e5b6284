// Reductions, and other ops along an axis.
#include <limits>
#include <tenon/ops/selection.hpp>

#include "common/lowering/neighbours.hpp"
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

using Reduction = Tensor (*)(const Tensor& x, const Shape& axes, bool keep_dims);

void declare_reduction(const Registrar& registrar, const char* op, Reduction rule) {
  declare(registrar, {op, 2, {"axes", "keepdims", "noop_with_empty_axes"}},
          [rule](const Call& call) {
            const Tensor& x = call[0];
            Shape axes = integers(call, 1, "axes").value_or(Shape{});
            if (axes.empty() && !call.attr("noop_with_empty_axes", false)) axes = all_axes(x);
            return rule(x, normalize_axes(axes, x.rank()), call.attr("keepdims", true));
          });
}

/// For a rule that needs floating point: integers pass through float64.
template <Reduction rule>
Tensor in_floating_point(const Tensor& x, const Shape& axes, bool keep_dims) {
  if (is_floating(x.dtype())) return rule(x, axes, keep_dims);
  return cast(rule(cast(x, DType::float64), axes, keep_dims), x.dtype());
}

/// For a rule that needs numbers: bool passes through uint8.
template <Reduction rule>
Tensor in_numbers(const Tensor& x, const Shape& axes, bool keep_dims) {
  if (x.dtype() != DType::boolean) return rule(x, axes, keep_dims);
  return cast(rule(cast(x, DType::uint8), axes, keep_dims), DType::boolean);
}

Tensor sum_of_squares(const Tensor& x, const Shape& axes, bool keep_dims) {
  return sum(x * x, axes, keep_dims);
}

Tensor l1_norm(const Tensor& x, const Shape& axes, bool keep_dims) {
  return sum(abs(x), axes, keep_dims);
}

Tensor l2_norm(const Tensor& x, const Shape& axes, bool keep_dims) {
  return norm_root(sum_of_squares(x, axes, keep_dims), 2);
}

Tensor log_sum(const Tensor& x, const Shape& axes, bool keep_dims) {
  return log(sum(x, axes, keep_dims));
}

/// Shifted by the largest element, where that is finite.
Tensor log_sum_exp(const Tensor& x, const Shape& axes, bool keep_dims) {
  const Tensor largest = stop_gradient(amax(x, axes, true));
  const Tensor infinity = scalar_like(x, std::numeric_limits<double>::infinity());
  const Tensor shift = where(less(abs(largest), infinity), largest, scalar_like(x, 0));
  const Tensor shifted = log_sum(exp(x - shift), axes, keep_dims);
  return shifted + with_shape(shift, shifted.shape());
}

/// The place of the largest element of `keys`, by the call's attributes.
Tensor place_of_largest(const Call& call, const Tensor& keys) {
  const int64_t axis = normalize_axis(call.attr<int64_t>("axis", 0), keys.rank());
  const int64_t extent = keys.dim(axis);
  Tensor place;
  if (call.attr("select_last_index", false)) {
    place = argmax(slice(keys, {axis}, {extent - 1}, {extent}, {-1}), axis);
    place = scalar_like(place, extent - 1) - place;
  } else {
    place = argmax(keys, axis);
  }
  if (!call.attr("keepdims", true)) return place;
  Shape shape = keys.shape();
  shape[axis] = 1;
  return reshape(place, shape);
}

/// Turns the order around. For integers -1 - x does, even where -x would wrap.
Tensor in_opposite_order(const Tensor& x) {
  return is_floating(x.dtype()) ? -x : scalar_like(x, int64_t{-1}) - x;
}

/// With "exclusive" the elements first move on by one place, after the op's `identity`.
void declare_cumulative(const Registrar& registrar, const char* op, double identity,
                        Tensor (*rule)(const Tensor& x, int64_t axis, bool reverse)) {
  declare(registrar, {op, 2, {"exclusive", "reverse"}}, [=](const Call& call) {
    const Tensor& x = call[0];
    const int64_t axis = normalize_axis(call[1].item<int64_t>(), x.rank());
    const bool reverse = call.attr("reverse", false);
    return rule(call.attr("exclusive", false) ? shifted(x, axis, reverse, identity) : x, axis,
                reverse);
  });
}

/// Always sorted, and of equal elements the first comes first.
Results top_elements(const Call& call) {
  const Tensor& x = call[0];
  const int64_t axis = normalize_axis(call.attr<int64_t>("axis", -1), x.rank());
  const int64_t count = call.has(1) ? call[1].item<int64_t>() : call.attr<int64_t>("k");
  require(count >= 0 && count <= x.dim(axis), "it cannot take ", count, " of ", x.dim(axis),
          " elements");
  const Tensor places = narrow(argsort(x, axis, call.attr("largest", true)), axis, 0, count);
  return {gather_elements(x, places, axis), places};
}

}  // namespace

void add_reductions(const Registrar& registrar) {
  declare_reduction(registrar, "ReduceSum", sum);
  declare_reduction(registrar, "ReduceProd", prod);
  declare_reduction(registrar, "ReduceMax", in_numbers<amax>);
  declare_reduction(registrar, "ReduceMin", in_numbers<amin>);
  declare_reduction(registrar, "ReduceMean", in_floating_point<mean>);
  declare_reduction(registrar, "ReduceSumSquare", sum_of_squares);
  declare_reduction(registrar, "ReduceL1", l1_norm);
  declare_reduction(registrar, "ReduceL2", in_floating_point<l2_norm>);
  declare_reduction(registrar, "ReduceLogSum", in_floating_point<log_sum>);
  declare_reduction(registrar, "ReduceLogSumExp", in_floating_point<log_sum_exp>);

  declare(registrar, {"ArgMax", 1, {"axis", "keepdims", "select_last_index"}},
          [](const Call& call) { return place_of_largest(call, call[0]); });
  declare(registrar, {"ArgMin", 1, {"axis", "keepdims", "select_last_index"}},
          [](const Call& call) { return place_of_largest(call, in_opposite_order(call[0])); });
  declare(registrar, {"TopK", 2, {"axis", "k", "largest", "sorted"}}, top_elements);
  declare_cumulative(registrar, "CumSum", 0, cumsum);
  declare_cumulative(registrar, "CumProd", 1, cumulative_product);
}

}  // namespace tenon::onnx
