// Batch norm and layer norm.
//
// The statistics are outputs that the fused backward ops read. A second derivative sends gradients
// back through them, so each forward rule adds what they owe to x.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

struct Moments {
  Tensor mean;
  Tensor centred;
  Tensor variance;
};

/// With the axes kept as 1.
Moments moments(const Tensor& x, const Shape& axes) {
  const Tensor average = mean(x, axes, true);
  const Tensor centred = x - average;
  return {average, centred, mean(centred * centred, axes, true)};
}

/// What x gets through its mean and its variance, either of whose gradients may be empty.
Tensor through_moments(const Tensor& x, const Shape& axes, const Tensor& average,
                       const Tensor& dmean, const Tensor& dvariance) {
  const Tensor total = plus(dmean, dvariance ? (x - average) * (dvariance * 2) : Tensor());
  return total ? broadcast_to(divided(total, count_along(x, axes)), x.shape()) : total;
}

Tensor inverse_deviation(const Call& call, const Tensor& variance) {
  return 1 / sqrt(variance + call.attr<double>("epsilon"));
}

/// A [channels] operand, made to broadcast against x. Empty stays empty.
Tensor per_channel(const Tensor& vector, const Tensor& x) {
  if (!vector) return vector;
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.dim(1);
  return reshape_to(vector, shape);
}

/// Checks a call in which input `x_index` is x and the inputs after it are `vectors`.
const Tensor& check_batch_norm(const Call& call, size_t x_index,
                               std::initializer_list<const char*> vectors,
                               const Names& attributes = {"epsilon"}) {
  check_signature(call, x_index + 1 + vectors.size(), attributes);
  check_types(Types::floating, call.inputs());
  number_attr(call, "epsilon", 0);
  const Tensor& x = call[x_index];
  check_least_rank("the input", x, 2);
  size_t input = x_index;
  for (const char* what : vectors) check_shape(what, call[++input], Shape{x.dim(1)});
  return x;
}

Tensors like_x_and_two_vectors(const Tensor& x) {
  return {like(x), like(x, {x.dim(1)}), like(x, {x.dim(1)})};
}

Results batch_norm_shape(const Call& call) {
  check_batch_norm(call, 0, {"the scale", "the bias", "the mean", "the variance"},
                   {"epsilon", "momentum"});
  number_attr(call, "momentum", 0, 1);
  return like(call[0]);
}

Results batch_norm_lowering(const Call& call) {
  const Tensor& x = call[0];
  const auto epsilon = call.attr<double>("epsilon");
  const tn_mode mode = current_mode(call.runtime());
  if (!mode.training || mode.frozen_batch_norm)
    return batch_norm_inference(x, call[1], call[2], call[3], call[4], epsilon);

  const Tensors results = batch_norm_training(x, call[1], call[2], epsilon);
  const auto momentum = call.attr<double>("momentum");
  const double count = count_along(x, axes_beside_channels(x));
  const auto track = [&](const Tensor& running, const Tensor& batch, double correction) {
    if (running.is_variable() && count > 0)
      running.assign(running * momentum + batch * ((1 - momentum) * correction));
  };
  track(call[3], results[1], 1);
  track(call[4], results[2], count / (count - 1));
  return results[0];
}

Results inference_shape(const Call& call) {
  return like(check_batch_norm(call, 0, {"the scale", "the bias", "the mean", "the variance"}));
}

Results inference_lowering(const Call& call) {
  const Tensor& x = call[0];
  const Tensor gain = call[1] * inverse_deviation(call, call[4]);
  return (x - per_channel(call[3], x)) * per_channel(gain, x) + per_channel(call[2], x);
}

Results inference_gradient(const Backward& call) {
  const Tensor& x = call[0];
  const Tensor& dy = call.dy();
  const Shape axes = axes_beside_channels(x);
  const Tensor inverse = inverse_deviation(call, stop_gradient(call[4]));
  Tensors gradients(3);
  if (call.needs(0)) gradients[0] = dy * per_channel(call[1] * inverse, x);
  if (call.needs(1))
    gradients[1] = sum(dy * (x - per_channel(stop_gradient(call[3]), x)), axes) * inverse;
  if (call.needs(2)) gradients[2] = sum(dy, axes);
  return gradients;
}

Results training_shape(const Call& call) {
  const Tensor& x = check_batch_norm(call, 0, {"the scale", "the bias"});
  require(count_along(x, axes_beside_channels(x)) != 1,
          "training needs more than one value per channel, but the input is ", x,
          "; use a larger batch, drop the last short one, or freeze batch norm");
  return like_x_and_two_vectors(x);
}

Results training_lowering(const Call& call) {
  const Tensor& x = call[0];
  const Moments batch = moments(x, axes_beside_channels(x));
  const Tensor variance = reshape_to(batch.variance, {x.dim(1)});
  const Tensor gain = call[1] * inverse_deviation(call, variance);
  return {batch.centred * per_channel(gain, x) + per_channel(call[2], x),
          reshape_to(batch.mean, {x.dim(1)}), variance};
}

Results training_gradient(const Backward& call) {
  const Tensor& x = call[0];
  Tensors gradients(3);
  if (call.dy(0)) {
    gradients = needed(call, batch_norm_backward(call.dy(0), x, call[1], call.output(1),
                                                 call.output(2), call.attr<double>("epsilon")));
  }
  if (call.needs(0) && (call.dy(1) || call.dy(2))) {
    gradients[0] = plus(gradients[0],
                        through_moments(x, axes_beside_channels(x), per_channel(call.output(1), x),
                                        per_channel(call.dy(1), x), per_channel(call.dy(2), x)));
  }
  return gradients;
}

Results batch_norm_backward_shape(const Call& call) {
  const Tensor& x = check_batch_norm(call, 1, {"the scale", "the mean", "the variance"});
  check_shape("dy", call[0], x.extents());
  return like_x_and_two_vectors(x);
}

Results batch_norm_backward_lowering(const Call& call) {
  const Tensor& dy = call[0];
  const Tensor& x = call[1];
  const Shape axes = axes_beside_channels(x);
  const double count = count_along(x, axes);
  const Tensor inverse = inverse_deviation(call, call[4]);
  const Tensor normal = (x - per_channel(call[3], x)) * per_channel(inverse, x);
  const Tensor dscale = sum(dy * normal, axes);
  const Tensor dbias = sum(dy, axes);
  const Tensor projected =
      dy - per_channel(dbias / count, x) - normal * per_channel(dscale / count, x);
  return {projected * per_channel(call[2] * inverse, x), dscale, dbias};
}

Shape normalised_axes(const Call& call) {
  return axis_range(axis_attr(call, call[0].rank()), call[0].rank());
}

/// Checks the scale, and gives the statistics' shape.
Shape check_layer_norm(const Call& call, const Tensor& scale) {
  check_types(Types::floating, call.inputs());
  const int64_t axis = axis_attr(call, call[0].rank());
  check_shape("the scale", scale, call[0].extents().subspan(axis));
  return joined(call[0].extents().first(axis), Shape(scale.rank(), 1));
}

Results layer_norm_shape(const Call& call) {
  check_signature(call, 2, {"axis", "epsilon"}, 1);
  const Shape statistics = check_layer_norm(call, call[1]);
  check_shape("the bias", call.optional(2), call[1].extents());
  number_attr(call, "epsilon", 0);
  return {like(call[0]), like(call[0], statistics), like(call[0], statistics)};
}

Results layer_norm_lowering(const Call& call) {
  const Moments row = moments(call[0], normalised_axes(call));
  const Tensor inverse = inverse_deviation(call, row.variance);
  return {plus(row.centred * inverse * call[1], call.optional(2)), row.mean, inverse};
}

Results layer_norm_gradient(const Backward& call) {
  const Tensor& inverse = call.output(2);
  Tensors gradients(3);
  if (call.dy(0)) {
    gradients = needed(call, layer_norm_backward(call.dy(0), call[0], call[1], call.output(1),
                                                 inverse, call.attr<int64_t>("axis")));
  }
  if (call.needs(0)) {
    const Tensor dvariance =
        call.dy(2) ? call.dy(2) * (inverse * inverse * inverse * -0.5) : Tensor();
    gradients[0] = plus(gradients[0], through_moments(call[0], normalised_axes(call),
                                                      call.output(1), call.dy(1), dvariance));
  }
  return gradients;
}

Results layer_norm_backward_shape(const Call& call) {
  check_signature(call, 5, {"axis"});
  const Shape statistics = check_layer_norm(call, call[2]);
  check_shape("dy", call[0], call[1].extents());
  check_shape("the mean", call[3], statistics);
  check_shape("the inverse deviation", call[4], statistics);
  return {like(call[1]), like(call[2]), like(call[2])};
}

Results layer_norm_backward_lowering(const Call& call) {
  const Tensor& dy = call[0];
  const Tensor& inverse = call[4];
  const Shape axes = normalised_axes(call);
  const Shape rows = axis_range(0, axes[0]);
  const Tensor normal = (call[1] - call[3]) * inverse;
  const Tensor dnormal = dy * call[2];
  const Tensor projected =
      dnormal - mean(dnormal, axes, true) - normal * mean(dnormal * normal, axes, true);
  return {projected * inverse, sum(dy * normal, rows), sum(dy, rows)};
}

}  // namespace

void add_norms(const Registrar& registrar) {
  add_op(registrar, {.name = "batch_norm",
                     .description = "Normalises each channel, in the way that the mode asks for",
                     .flags = TN_OP_MODAL,
                     .shape = batch_norm_shape,
                     .lower = batch_norm_lowering});
  add_op(registrar, {.name = "batch_norm_inference",
                     .description = "Normalises each channel by given statistics",
                     .shape = inference_shape,
                     .lower = widened(inference_lowering),
                     .gradient = inference_gradient,
                     .reads = {reads_input(1) | reads_input(4),
                               reads_input(0) | reads_input(3) | reads_input(4), reads_input(4)}});
  add_op(registrar,
         {.name = "batch_norm_training",
          .description = "Normalises each channel by the batch's statistics",
          .shape = training_shape,
          .lower = widened(training_lowering),
          .gradient = training_gradient,
          .reads = {reads_input(0) | reads_input(1) | reads_output(1) | reads_output(2)}});
  add_op(registrar, {.name = "batch_norm_backward",
                     .description = "The gradients of batch_norm_training",
                     .shape = batch_norm_backward_shape,
                     .lower = widened(batch_norm_backward_lowering)});
  add_op(registrar,
         {.name = "layer_norm",
          .description = "Normalises over the last axes",
          .shape = layer_norm_shape,
          .lower = widened(layer_norm_lowering),
          .gradient = layer_norm_gradient,
          .reads = {reads_input(0) | reads_input(1) | reads_output(1) | reads_output(2)}});
  add_op(registrar, {.name = "layer_norm_backward",
                     .description = "The gradients of layer_norm",
                     .shape = layer_norm_backward_shape,
                     .lower = widened(layer_norm_backward_lowering)});
}

}  // namespace tenon::standard
