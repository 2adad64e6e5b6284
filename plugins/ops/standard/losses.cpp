// The losses.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

/// Gives the shape of the rows.
Shape check_logits(const Tensor& logits, const Tensor& labels) {
  check_least_rank("the logits", logits, 1);
  require(logits.dim(-1) > 0, "the logits, ", logits, ", have no classes on their last axis");
  Shape rows = to_shape(logits.extents().first(logits.rank() - 1));
  require(labels.dtype() == DType::int64 && same(labels.extents(), rows), "for logits of ",
          logits.extents(), " the labels must be int64", rows, ", not ", labels);
  return rows;
}

/// [...] as [..., 1].
Tensor column(const Tensor& rows) { return reshape(rows, {1}, rows.rank()); }

Tensor is_counted(const Tensor& labels) {
  return logical_not(equal(labels, scalar_like(labels, ignored_label)));
}

/// What the mean is divided by: at least 1.
Tensor label_count(const Tensor& counted, DType dtype) {
  const Tensor count = sum(cast(counted, DType::int64));
  return cast(maximum(count, scalar_like(count, 1)), dtype);
}

Results cross_entropy_shape(const Call& call) {
  check_signature(call, 2);
  check_types(Types::floating, {call[0]});
  return {like(call[0], {}), like(call[0], check_logits(call[0], call[1]))};
}

Results cross_entropy_lowering(const Call& call) {
  const Tensor& logits = call[0];
  const Tensor labels = column(call[1]);
  const Tensor largest = amax(logits, {-1}, true);
  const Tensor shifted = logits - largest;
  const Tensor log_sum = log(sum(exp(shifted), {-1}, true));

  // As an index, a negative label would count from the end: move it out of range.
  const Tensor counted = is_counted(labels);
  const Tensor classes = scalar_like(labels, logits.dim(-1));
  const Tensor indices = where(less(labels, scalar_like(labels, 0)), labels - classes, labels);
  const Tensor losses = log_sum - gather_elements(shifted, masked(counted, indices), -1);
  return {sum(masked(counted, losses)) / label_count(counted, logits.dtype()),
          reshape(log_sum + largest, call[1].shape())};
}

Results cross_entropy_gradient(const Backward& call) {
  const Tensor& log_sum = call.output(1);
  Tensor dlogits;
  if (call.dy(0)) dlogits = cross_entropy_backward(call.dy(0), call[0], call[1], log_sum);
  if (call.dy(1)) dlogits = plus(dlogits, column(call.dy(1)) * exp(call[0] - column(log_sum)));
  return dlogits;
}

Results cross_entropy_backward_shape(const Call& call) {
  check_signature(call, 4);
  check_types(Types::floating, {call[0], call[1], call[3]});
  check_shape("the loss's gradient", call[0], {});
  check_shape("the log-sum-exp", call[3], check_logits(call[1], call[2]));
  return like(call[1]);
}

Results cross_entropy_backward_lowering(const Call& call) {
  const Tensor& logits = call[1];
  const Tensor labels = column(call[2]);
  const Tensor counted = is_counted(labels);
  const Tensor wanted = cast(equal(labels, arange(call.runtime(), logits.dim(-1))), logits.dtype());
  const Tensor share = call[0] / label_count(counted, logits.dtype());
  return masked(counted, (exp(logits - column(call[3])) - wanted) * share);
}

Results mean_loss_shape(const Call& call) {
  check_signature(call, 2);
  check_types(Types::floating, call.inputs());
  require(same(call[0].extents(), call[1].extents()), "the prediction is ", call[0],
          ", but the target is ", call[1], "; a target is never broadcast, so reshape one of them");
  return like(call[0], {});
}

/// dy, shared out among the elements.
Tensor share_of(const Backward& call) {
  return divided(call.dy(), static_cast<double>(call[0].size()));
}

/// For a loss that depends on prediction - target alone.
Tensors opposed(const Backward& call, const Tensor& dprediction) {
  return needed(call, {dprediction, call.needs(1) ? -dprediction : Tensor()});
}

Results mse_lowering(const Call& call) {
  const Tensor error = call[0] - call[1];
  return mean(error * error);
}

Results mse_gradient(const Backward& call) {
  return opposed(call, (call[0] - call[1]) * (share_of(call) * 2));
}

Results l1_lowering(const Call& call) { return mean(abs(call[0] - call[1])); }

Results l1_gradient(const Backward& call) {
  return opposed(call, sign(call[0] - call[1]) * share_of(call));
}

/// log(1 + exp(x)) - x target, in a form that cannot overflow.
Results binary_cross_entropy_lowering(const Call& call) {
  const Tensor& x = call[0];
  return mean(relu(x) - x * call[1] + log1p(exp(-abs(x))));
}

Results binary_cross_entropy_gradient(const Backward& call) {
  const Tensor share = share_of(call);
  Tensors gradients(2);
  if (call.needs(0)) gradients[0] = (sigmoid(call[0]) - call[1]) * share;
  if (call.needs(1)) gradients[1] = call[0] * -share;
  return gradients;
}

}  // namespace

void add_losses(const Registrar& registrar) {
  add_op(registrar, {.name = "cross_entropy",
                     .description = "The mean cross-entropy of logits and class labels",
                     .shape = cross_entropy_shape,
                     .lower = widened(cross_entropy_lowering),
                     .gradient = cross_entropy_gradient,
                     .reads = {reads_input(0) | reads_input(1) | reads_output(1)}});
  add_op(registrar, {.name = "cross_entropy_backward",
                     .description = "The gradient of cross_entropy",
                     .shape = cross_entropy_backward_shape,
                     .lower = widened(cross_entropy_backward_lowering)});
  add_op(registrar, {.name = "mse_loss",
                     .description = "The mean squared error",
                     .shape = mean_loss_shape,
                     .lower = widened(mse_lowering),
                     .gradient = mse_gradient,
                     .reads = {reads_input(0) | reads_input(1)}});
  add_op(registrar, {.name = "l1_loss",
                     .description = "The mean absolute error",
                     .shape = mean_loss_shape,
                     .lower = widened(l1_lowering),
                     .gradient = l1_gradient,
                     .reads = {reads_input(0) | reads_input(1)}});
  add_op(registrar, {.name = "binary_cross_entropy",
                     .description = "The mean cross-entropy of logits and probabilities",
                     .shape = mean_loss_shape,
                     .lower = widened(binary_cross_entropy_lowering),
                     .gradient = binary_cross_entropy_gradient,
                     .reads = {reads_input(0) | reads_input(1), reads_input(0)}});
}

}  // namespace tenon::standard
