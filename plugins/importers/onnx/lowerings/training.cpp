// The losses, and the optimizers of ONNX's training domain.
#include "../disputes.hpp"
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

/// For log-probabilities [batch, classes, ...]. The mean is weighted as the losses are.
Tensor negative_log_likelihood(const Call& call, const Tensor& logs) {
  Tensor labels = call[1];
  Shape expected = extents(logs, 2, logs.rank());
  expected.insert(expected.begin(), logs.dim(0));
  require(logs.rank() >= 2 && labels.shape() == expected, "the labels ", labels.extents(),
          " do not fit the scores ", logs.extents());
  Tensor counted = full(call.runtime(), DType::boolean, expected, 1);
  if (call.attrs().has("ignore_index")) {
    counted = differ(labels, scalar_like(labels, call.attr<int64_t>("ignore_index")));
    labels = where(counted, labels, scalar_like(labels, 0));
  }
  const Tensor zero = scalar_like(logs, 0);
  const Tensor weights =
      where(counted, call.has(2) ? gather(call[2], labels) : scalar_like(logs, 1), zero);
  const Tensor chosen = reshape(gather_elements(logs, with_axis(labels, 1), 1), expected);
  Tensor losses = where(counted, -chosen, zero) * weights;
  const std::string reduction = choice(call, "reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

Results softmax_cross_entropy(const Call& call) {
  const Tensor logs = log_softmax(call[0], 1);
  return {negative_log_likelihood(call, logs), logs};
}

/// One tensor's share of an optimizer's operands.
struct Step {
  Tensor rate;
  Tensor count;  ///< of the updates so far
  Tensor weights;
  Tensor gradient;  ///< with that of the L2 norm
  Tensors states;
};
/// Gives the new weights, and then the new states.
using Update = Tensors (*)(const Call&, const Step&);

/// After the rate and the count come all the weights, all the gradients, and all of each state.
Rule optimizer(size_t states, Update update) {
  return [=](const Call& call) {
    const size_t count = call.output_count() / (1 + states);
    require(count > 0 && call.inputs().size() == 2 + count * (2 + states), call.inputs().size(),
            " inputs do not go with ", call.output_count(), " outputs");
    Tensors outputs(count * (1 + states));
    for (size_t item = 0; item < count; ++item) {
      const Tensor& x = call[2 + item];
      Step step{cast(call[0], x.dtype()),
                cast(call[1], x.dtype()),
                x,
                call[2 + count + item] + x * call.attr("norm_coefficient", 0.0),
                {}};
      for (size_t state = 0; state < states; ++state) {
        step.states.push_back(call[2 + (2 + state) * count + item]);
      }
      const Tensors results = update(call, step);
      for (size_t kind = 0; kind <= states; ++kind) outputs[kind * count + item] = results[kind];
    }
    return outputs;
  };
}

Tensors momentum_update(const Call& call, const Step& step) {
  const auto alpha = call.attr<double>("alpha");
  const Tensor& g = step.gradient;
  const Tensor velocity =
      step.states[0] * alpha + where(is_positive(step.count), g * call.attr<double>("beta"), g);
  const bool looks_ahead = choice(call, "mode", {"standard", "nesterov"}) == "nesterov";
  return {step.weights - step.rate * (looks_ahead ? g + velocity * alpha : velocity), velocity};
}

Tensors adagrad_update(const Call& call, const Step& step) {
  const Tensor rate = step.rate / (1 + step.count * call.attr("decay_factor", 0.0));
  const Tensor squares = step.states[0] + step.gradient * step.gradient;
  return {step.weights - rate * step.gradient / (sqrt(squares) + call.attr("epsilon", 1e-6)),
          squares};
}

Tensors adam_update(const Call& call, const Step& step) {
  if (!call.attrs().has("epsilon")) expect_specification(call, "the default epsilon");
  const double alpha = call.attr("alpha", 0.9);
  const double beta = call.attr("beta", 0.999);
  const Tensor& g = step.gradient;
  const Tensor mean = step.states[0] * alpha + g * (1 - alpha);
  const Tensor square = step.states[1] * beta + g * g * (1 - beta);
  const auto filled = [&](double decay) {
    return where(is_positive(step.count), 1 - pow(scalar_like(g, decay), step.count),
                 scalar_like(g, 1));
  };
  const Tensor rate = step.rate * sqrt(filled(beta)) / filled(alpha);
  const Tensor moved = step.weights - rate * mean / (sqrt(square) + call.attr("epsilon", 1e-6));
  return {moved * (1 - call.attr("norm_coefficient_post", 0.0)), mean, square};
}

}  // namespace

void add_training(const Registrar& registrar) {
  declare(registrar, {"NegativeLogLikelihoodLoss", 3, {"ignore_index", "reduction"}, 12},
          [](const Call& call) { return negative_log_likelihood(call, call[0]); });
  declare(registrar, {"SoftmaxCrossEntropyLoss", 3, {"ignore_index", "reduction"}, 12},
          softmax_cross_entropy);

  declare(
      registrar,
      {"Momentum", any_number, {"alpha", "beta", "mode", "norm_coefficient"}, 1, training_domain},
      optimizer(1, momentum_update));
  declare(
      registrar,
      {"Adagrad", any_number, {"decay_factor", "epsilon", "norm_coefficient"}, 1, training_domain},
      optimizer(1, adagrad_update));
  declare(registrar,
          {"Adam",
           any_number,
           {"alpha", "beta", "epsilon", "norm_coefficient", "norm_coefficient_post"},
           1,
           training_domain},
          optimizer(2, adam_update));
}

}  // namespace tenon::onnx
