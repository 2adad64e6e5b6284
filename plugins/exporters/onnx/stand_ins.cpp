#include "stand_ins.hpp"

#include "common/lowering/einsum.hpp"
#include "common/lowering/neighbours.hpp"
#include "common/lowering/rearranging.hpp"
#include "common/lowering/shapes.hpp"

namespace tenon::onnx {
namespace {

using namespace lowering;

Shape spatial_extents(const Tensor& x) { return extents(x, 2, x.rank()); }

/// Each element gets its gap after it, and the last one's is cut off.
Tensor spaced_pad(const Call& call) {
  Tensor x = call[0];
  const auto between = call.attr<Shape>("between");
  const auto value = call.attr<double>("value");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (between[axis] == 0 || x.dim(axis) < 2) continue;
    const Shape none(x.rank() + 1, 0);
    Shape gap = none;
    gap[axis + 1] = between[axis];
    Shape shape = x.shape();
    shape[axis] *= between[axis] + 1;
    x = narrow(reshape(pad(with_axis(x, axis + 1), none, gap, none, value), shape), axis, 0,
               shape[axis] - between[axis]);
  }
  return pad(x, call.attr<Shape>("before"), call.attr<Shape>("after"), Shape(x.rank(), 0), value);
}

Tensor gather_gradient(const Call& call) {
  const Tensor& dy = call[0];
  const Tensor& indices = call[1];
  const int64_t axis = normalize_axis(call.attr<int64_t>("axis"), dy.rank() - indices.rank() + 1);
  Shape shape = joined(joined(extents(dy, 0, axis), {indices.size()}),
                       extents(dy, axis + indices.rank(), dy.rank()));
  const Tensor updates = with_shape(dy, shape);
  const Tensor places = expand(
      with_trailing_axes(with_shape(indices, {indices.size()}), updates.rank() - axis), shape);
  shape[axis] = call.attr<int64_t>("extent");
  return scatter_elements(expand(scalar_like(dy, 0), shape), places, updates, axis, true);
}

Tensor weight_gradient(const Call& call) {
  const Tensor& dy = call[0];
  const Tensor& x = call[1];
  const Window window = Window::from(call.attrs());
  const auto groups = call.attr<int64_t>("groups");
  const int64_t places = element_count(spatial_extents(dy));
  const Tensors operands{
      reshape(dy, {groups, dy.dim(1) / groups, places}, 1),
      reshape(stacked(window_slices(x, window, 0), 2),
              {groups, x.dim(1) / groups * element_count(window.kernel), places}, 1)};
  return reshape(einsum("ngop,ngip->goi", operands),
                 joined({dy.dim(1), x.dim(1) / groups}, window.kernel));
}

/// The first place inside x that holds the maximum, or a NaN, which is not equal to itself.
Tensors pool_with_positions(const Call& call) {
  const Tensor& x = call[0];
  const Window window = Window::from(call.attrs());
  const Tensor y = max_pool(x, window);
  const Tensor held = stacked(window_slices(x, window, 0), 2);
  const Tensor plane = full(call.runtime(), DType::int32, joined({1, 1}, spatial_extents(x)), 1);
  const Tensor wins = logical_or(equal(held, with_axis(y, 2)), logical_not(equal(held, held)));
  const Tensor places =
      argmax(cast(wins, DType::int32) * stacked(window_slices(plane, window, 0), 2), 2);
  return {y, cast(places, held.dim(2) <= 256 ? DType::uint8 : DType::int32)};
}

/// A channel for each position in the window holds the gradients that go there, and a transposed
/// convolution takes them to it.
Tensor max_pool_gradient(const Call& call) {
  const Tensor& dy = call[0];
  const Window window = Window::from(call.attrs());
  const int64_t count = element_count(window.kernel);
  const Tensor numbers = arange(call.runtime(), count);
  const Tensor chosen =
      equal(with_axis(cast(call[1], DType::int64), 2), with_trailing_axes(numbers, dy.rank() - 1));
  const Tensor sorted = reshape(where(chosen, with_axis(dy, 2), scalar_like(dy, 0)),
                                joined({dy.dim(1) * count}, spatial_extents(dy)), 1);
  const Tensor units =
      tiled(cast(equal(with_axis(numbers, 1), numbers), dy.dtype()), {dy.dim(1), 1});
  return conv_backward_data(sorted, reshape(units, joined({1}, window.kernel), 1),
                            call.attr<Shape>("shape"), window, dy.dim(1));
}

Tensor average_pool_gradient(const Call& call) {
  const Tensor& dy = call[0];
  const Window window = Window::from(call.attrs());
  const auto shape = call.attr<Shape>("shape");
  const Tensor one = scalar_like(dy, 1);
  Tensor count = scalar_like(dy, element_count(window.kernel));
  if (!call.attr<bool>("count_padding")) {
    const Tensor image = expand(one, joined({1, 1}, {shape.begin() + 2, shape.end()}));
    count = maximum(conv(image, expand(one, joined({1, 1}, window.kernel)), {}, window), one);
  }
  return conv_backward_data(dy / count, expand(one, joined({dy.dim(1), 1}, window.kernel)), shape,
                            window, dy.dim(1));
}

}  // namespace

Tensors stand_in(const Call& call) {
  if (call.is("pad")) return {spaced_pad(call)};
  if (call.is("gather_backward")) return {gather_gradient(call)};
  if (call.is("conv_backward_weights")) return {weight_gradient(call)};
  if (call.is("max_pool")) return pool_with_positions(call);
  if (call.is("max_pool_backward")) return {max_pool_gradient(call)};
  if (call.is("avg_pool_backward")) return {average_pool_gradient(call)};
  return {};
}

}  // namespace tenon::onnx
