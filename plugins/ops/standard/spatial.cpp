// Convolution and pooling. Each op is linear in every floating-point operand, or piecewise so, and
// so the gradients of the backward ops are forward ops again.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

Names window_and(Names attributes) {
  for (const char* key : {"kernel", "strides", "dilations", "pads_before", "pads_after"})
    attributes.emplace_back(key);
  return attributes;
}

/// Checks the window against an input's shape, and gives the shape of the result, with the input's
/// channels.
Shape swept_shape(const Call& call, ShapeView input) {
  require(input.size() >= 3, "the input must be [batch, channels, ...] with a spatial axis, not ",
          input);
  element_count(input);
  const size_t axes = input.size() - 2;
  const Shape kernel = list_attr(call, "kernel", axes, 1);
  const Shape strides = list_attr(call, "strides", axes, 1);
  const Shape dilations = list_attr(call, "dilations", axes, 1);
  const Shape before = list_attr(call, "pads_before", axes, 0);
  const Shape after = list_attr(call, "pads_after", axes, 0);
  require(element_count(kernel) <= std::numeric_limits<int32_t>::max(), "the kernel ", kernel,
          " is too large");

  Shape shape = to_shape(input);
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t padded = checked_add(input[axis + 2], checked_add(before[axis], after[axis]));
    const int64_t reach = checked_add(checked_mul(dilations[axis], kernel[axis] - 1), 1);
    require(reach <= padded, "the window spans ", reach, " elements along axis ", axis + 2,
            ", but the input, ", input, ", has only ", padded, " there with its padding");
    shape[axis + 2] = (padded - reach) / strides[axis] + 1;
  }
  return shape;
}

Window window_of(const Call& call) { return Window::from(call.attrs()); }
int64_t groups_of(const Call& call) { return call.attr<int64_t>("groups"); }

/// The weights that take `input` to this many channels.
Shape weights_shape(const Call& call, ShapeView input, int64_t outputs) {
  const int64_t groups = groups_of(call);
  require(groups > 0 && input[1] % groups == 0 && outputs % groups == 0, input[1], " input and ",
          outputs, " output channels cannot be divided into ", groups, " groups");
  return joined(Shape{outputs, input[1] / groups}, call.attr<Shape>("kernel"));
}

Shape convolved_shape(const Call& call, ShapeView input, const Tensor& weights) {
  check_types(Types::number, call.inputs());
  Shape shape = swept_shape(call, input);
  check_least_rank("the weights", weights, 3);
  shape[1] = weights.dim(0);
  const Shape wanted = weights_shape(call, input, shape[1]);
  require(same(weights.extents(), wanted), "for an input of ", input,
          " and groups = ", groups_of(call), " the weights must have the shape ", wanted, ", not ",
          weights.extents());
  return shape;
}

Results conv_shape(const Call& call) {
  check_signature(call, 2, window_and({"groups"}), 1);
  const Shape shape = convolved_shape(call, call[0].extents(), call[1]);
  check_shape("the bias", call.optional(2), Shape{shape[1]});
  return like(call[0], shape);
}

Results conv_gradient(const Backward& call) {
  const Tensor& dy = call.dy();
  const Window window = window_of(call);
  Tensors gradients(3);
  if (call.needs(0))
    gradients[0] = conv_backward_data(dy, call[1], call[0].shape(), window, groups_of(call));
  if (call.needs(1)) gradients[1] = conv_backward_weights(dy, call[0], window, groups_of(call));
  if (call.needs(2)) gradients[2] = sum(dy, axes_beside_channels(dy));
  return gradients;
}

Results conv_backward_data_shape(const Call& call) {
  check_signature(call, 2, window_and({"groups", "shape"}));
  const auto shape = call.attr<Shape>("shape");
  check_shape("dy", call[0], convolved_shape(call, shape, call[1]));
  return like(call[0], shape);
}

Results conv_backward_data_gradient(const Backward& call) {
  const Window window = window_of(call);
  Tensors gradients(2);
  if (call.needs(0)) gradients[0] = conv(call.dy(), call[1], {}, window, groups_of(call));
  if (call.needs(1))
    gradients[1] = conv_backward_weights(call[0], call.dy(), window, groups_of(call));
  return gradients;
}

Results conv_backward_weights_shape(const Call& call) {
  check_signature(call, 2, window_and({"groups"}));
  check_types(Types::number, call.inputs());
  Shape shape = swept_shape(call, call[1].extents());
  check_least_rank("dy", call[0], 3);
  shape[1] = call[0].dim(1);
  check_shape("dy", call[0], shape);
  return like(call[0], weights_shape(call, call[1].extents(), shape[1]));
}

Results conv_backward_weights_gradient(const Backward& call) {
  const Tensor& x = call[1];
  const Window window = window_of(call);
  Tensors gradients(2);
  if (call.needs(0)) gradients[0] = conv(x, call.dy(), {}, window, groups_of(call));
  if (call.needs(1))
    gradients[1] = conv_backward_data(call[0], call.dy(), x.shape(), window, groups_of(call));
  return gradients;
}

DType position_type(const Call& call) {
  return element_count(call.attr<Shape>("kernel")) <= 256 ? DType::uint8 : DType::int32;
}

Results max_pool_shape(const Call& call) {
  check_signature(call, 1, window_and({}));
  check_types(Types::number, call.inputs());
  const Shape shape = swept_shape(call, call[0].extents());
  return {like(call[0], shape), Tensor::placeholder(call.runtime(), position_type(call), shape)};
}

Results max_pool_gradient(const Backward& call) {
  return max_pool_backward(call.dy(), call.output(1), call[0].shape(), window_of(call));
}

Tensor check_pool_backward(const Call& call) {
  check_types(Types::floating, {call[0]});
  const auto shape = call.attr<Shape>("shape");
  check_shape("dy", call[0], swept_shape(call, shape));
  return like(call[0], shape);
}

Results max_pool_backward_shape(const Call& call) {
  check_signature(call, 2, window_and({"shape"}));
  Tensor dx = check_pool_backward(call);
  check_operand("the positions", call[1], position_type(call), call[0].extents());
  return dx;
}

/// Reads each window at its position: with the padding in place, an offset within the plane.
Results max_pool_backward_gradient(const Backward& call) {
  const Window window = window_of(call);
  const Shape none{0, 0};
  const Tensor padded = pad(call.dy(), joined(none, window.pads_before),
                            joined(none, window.pads_after), Shape(call.dy().rank(), 0));
  const Shape strides = row_major_strides(padded.extents());
  const Shape pooled = call[0].shape();

  Tensor position = cast(call[1], DType::int64);
  const auto integer = [&](int64_t value) { return scalar_like(position, value); };
  Tensor offsets;
  for (size_t axis = window.kernel.size(); axis-- > 0;) {
    Shape along_axis(window.kernel.size() - axis, 1);
    along_axis[0] = pooled[axis + 2];
    const Tensor place = reshape_to(arange(call.runtime(), along_axis[0]), along_axis);
    const Tensor tap = fmod(position, integer(window.kernel[axis]));
    const Tensor coordinate =
        place * integer(window.strides[axis]) + tap * integer(window.dilations[axis]);
    offsets = plus(offsets, coordinate * integer(strides[axis + 2]));
    if (axis > 0) position = position / integer(window.kernel[axis]);
  }
  return reshape(gather_elements(reshape(padded, {-1}, 2), reshape(offsets, {-1}, 2), 2), pooled);
}

Results avg_pool_shape(const Call& call) {
  check_signature(call, 1, window_and({"count_padding"}));
  check_types(Types::floating, call.inputs());
  return like(call[0], swept_shape(call, call[0].extents()));
}

Results avg_pool_gradient(const Backward& call) {
  return avg_pool_backward(call.dy(), call[0].shape(), window_of(call),
                           call.attr<bool>("count_padding"));
}

Results avg_pool_backward_shape(const Call& call) {
  check_signature(call, 1, window_and({"count_padding", "shape"}));
  return check_pool_backward(call);
}

Results avg_pool_backward_gradient(const Backward& call) {
  return avg_pool(call.dy(), window_of(call), call.attr<bool>("count_padding"));
}

}  // namespace

void add_spatial(const Registrar& registrar) {
  add_op(registrar, {.name = "conv",
                     .description = "Convolution",
                     .shape = conv_shape,
                     .gradient = conv_gradient,
                     .reads = {reads_input(1), reads_input(0), shapes_only}});
  add_op(registrar, {.name = "conv_backward_data",
                     .description = "The gradient of conv's input: the transposed convolution",
                     .shape = conv_backward_data_shape,
                     .gradient = conv_backward_data_gradient,
                     .reads = {reads_input(1), reads_input(0)}});
  add_op(registrar, {.name = "conv_backward_weights",
                     .description = "The gradient of conv's weights",
                     .shape = conv_backward_weights_shape,
                     .gradient = conv_backward_weights_gradient,
                     .reads = {reads_input(1), reads_input(0)}});
  add_op(registrar, {.name = "max_pool",
                     .description = "The largest in each window, and its position",
                     .shape = max_pool_shape,
                     .gradient = max_pool_gradient,
                     .reads = {reads_output(1)}});
  add_op(registrar, {.name = "max_pool_backward",
                     .description = "The gradient of max_pool",
                     .shape = max_pool_backward_shape,
                     .gradient = max_pool_backward_gradient,
                     .reads = {reads_input(1)}});
  add_op(registrar, {.name = "avg_pool",
                     .description = "The mean of each window",
                     .shape = avg_pool_shape,
                     .gradient = avg_pool_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "avg_pool_backward",
                     .description = "The gradient of avg_pool",
                     .shape = avg_pool_backward_shape,
                     .gradient = avg_pool_backward_gradient,
                     .reads = {shapes_only}});
}

}  // namespace tenon::standard
