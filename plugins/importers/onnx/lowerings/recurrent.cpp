// RNN, GRU and LSTM, unrolled over the sequence.
#include <cmath>

#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

using Activation = std::function<Tensor(const Tensor&)>;
using Names = std::vector<std::string>;

/// A list of parameters, from which each activation that has one takes the next.
class Parameters {
 public:
  Parameters(const Call& call, const char* name) : items_(call.attr(name, std::vector<double>{})) {}
  double next(double fallback) { return taken_ < items_.size() ? items_[taken_++] : fallback; }

 private:
  std::vector<double> items_;
  size_t taken_ = 0;
};

Activation activation(const std::string& name, Parameters& alphas, Parameters& betas) {
  using T = const Tensor&;
  if (name == "Sigmoid") return [](T x) { return sigmoid(x); };
  if (name == "Tanh") return [](T x) { return tanh(x); };
  if (name == "Relu") return [](T x) { return relu(x); };
  if (name == "Softplus") return softplus;
  if (name == "Softsign") return softsign;
  if (name == "Elu") return [a = alphas.next(1)](T x) { return elu(x, a); };
  if (name == "LeakyRelu") {
    return [a = alphas.next(0.01)](T x) { return leaky(x, scalar_like(x, a)); };
  }
  if (name == "ThresholdedRelu") {
    return [a = alphas.next(1)](T x) {
      return where(less(x, scalar_like(x, a)), scalar_like(x, 0), x);
    };
  }
  if (name == "Affine") return [a = alphas.next(1), b = betas.next(0)](T x) { return x * a + b; };
  if (name == "ScaledTanh") {
    return [a = alphas.next(1), b = betas.next(1)](T x) { return tanh(x * b) * a; };
  }
  if (name == "HardSigmoid") {
    return [a = alphas.next(0.2), b = betas.next(0.5)](T x) { return clamp(x * a + b, 0, 1); };
  }
  fail(TN_UNSUPPORTED, "the activation ", quote(name), " is not supported");
}

/// What the steps of one direction share.
struct Cell {
  Call call;
  int64_t size;
  std::span<const Activation> activations;
  Tensor weights;    ///< [gates * size, size]
  Tensor bias;       ///< the recurrent one, [gates * size]; or none
  Tensor peepholes;  ///< [3 * size], or none

  /// The recurrent share of `count` gates.
  Tensor recur(const Tensor& h, int64_t first, int64_t count) const {
    const auto rows = [&](const Tensor& x) {
      return count * size == x.dim(0) ? x : narrow(x, 0, first * size, count * size);
    };
    const Tensor product = matmul(h, rows(weights), false, true);
    return bias ? product + rows(bias) : product;
  }
  Tensor gate(const Tensor& gates, int64_t index) const {
    return narrow(gates, -1, index * size, size);
  }
  Tensor activate(size_t which, const Tensor& x) const {
    const double limit = call.attr("clip", HUGE_VAL);
    return activations[which](std::isinf(limit) ? x : clamp(x, -limit, limit));
  }
};

// Each takes the input's share of the gates and the states, h first, and gives the next states.

Tensors plain_step(const Cell& cell, const Tensor& x, const Tensors& states) {
  return {cell.activate(0, x + cell.recur(states[0], 0, 1))};
}

/// The gates are update, reset and candidate.
Tensors gru_step(const Cell& cell, const Tensor& x, const Tensors& states) {
  const Tensor& h = states[0];
  const Tensor gates = cell.activate(0, narrow(x, 1, 0, 2 * cell.size) + cell.recur(h, 0, 2));
  const Tensor reset = cell.gate(gates, 1);
  const Tensor recurrent = cell.call.attr("linear_before_reset", false)
                               ? reset * cell.recur(h, 2, 1)
                               : cell.recur(reset * h, 2, 1);
  const Tensor candidate = cell.activate(1, cell.gate(x, 2) + recurrent);
  return {candidate + cell.gate(gates, 0) * (h - candidate)};
}

/// The gates are input, output, forget and candidate.
Tensors lstm_step(const Cell& cell, const Tensor& x, const Tensors& states) {
  const Tensor gates = x + cell.recur(states[0], 0, 4);
  const auto open = [&](int64_t index, const Tensor& memory) {
    const Tensor gate = cell.gate(gates, index);
    return cell.activate(0,
                         cell.peepholes ? gate + cell.gate(cell.peepholes, index) * memory : gate);
  };
  const Tensor input = open(0, states[1]);
  const Tensor forget = cell.call.attr("input_forget", false) ? 1 - input : open(2, states[1]);
  const Tensor memory = forget * states[1] + input * cell.activate(1, cell.gate(gates, 3));
  return {open(1, memory) * cell.activations[2](memory), memory};
}

struct Kind {
  int64_t gates;
  size_t states;
  Names activations;
  Tensors (*step)(const Cell&, const Tensor&, const Tensors&);
};

std::vector<Activation> activations_of(const Call& call, const Kind& kind, size_t directions) {
  Names names = call.attr("activations", Names{});
  const size_t count = directions * kind.activations.size();
  if (names.empty()) {
    while (names.size() < count) {
      names.insert(names.end(), kind.activations.begin(), kind.activations.end());
    }
  }
  require(names.size() >= count, "it needs ", count, " activations, but has ", names.size());
  Parameters alphas(call, "activation_alpha");
  Parameters betas(call, "activation_beta");
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(activation(name, alphas, betas));
  return activations;
}

/// Moves the states through the sequence, and gives h at each step. Past a row's length its states
/// stand still and its output is 0.
Tensor unroll(const Kind& kind, const Cell& cell, const Tensor& inputs, bool backward,
              Tensors& states) {
  Tensors steps = unstacked(inputs, 0);
  if (steps.empty()) return narrow(inputs, 2, 0, cell.size);
  const Tensor lengths = cell.call.has(4) ? with_trailing_axes(cell.call[4], 2) : Tensor();
  for (size_t turn = 0; turn < steps.size(); ++turn) {
    const size_t time = backward ? steps.size() - 1 - turn : turn;
    Tensors next = kind.step(cell, steps[time], states);
    steps[time] = next[0];
    if (lengths) {
      const Tensor active = less(scalar_like(lengths, time), lengths);
      steps[time] = where(active, next[0], scalar_like(inputs, 0));
      for (size_t state = 0; state < next.size(); ++state) {
        next[state] = where(active, next[state], states[state]);
      }
    }
    states = next;
  }
  return stacked(steps, 0);
}

/// The inputs are X, W, R, B, the lengths, the first states and the peepholes.
Results recurrence(const Call& call, const Kind& kind) {
  const std::string direction = choice(call, "direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = call.attr("layout", false);
  const auto batch_second = [&](const Tensor& x) { return batch_first ? transpose(x, 0, 1) : x; };
  require(call[0].rank() == 3, "it takes a batch of sequences of vectors, not ", call[0]);
  const Tensor x = batch_second(call[0]);
  const int64_t size = call.attr("hidden_size", call[2].dim(-1));
  const int64_t width = checked_mul(kind.gates, size);

  /// One direction's part of an operand, or none.
  const auto part = [&](const char* name, const Tensor& operand, int64_t way, const Shape& shape) {
    if (!operand) return Tensor();
    Shape whole = shape;
    whole.insert(whole.begin(), directions);
    require(operand.shape() == whole, name, " must have the shape ", whole, ", not ",
            operand.extents());
    return reshape(directions == 1 ? operand : narrow(operand, 0, way, 1), shape);
  };

  const std::vector<Activation> activations = activations_of(call, kind, directions);
  std::vector<Tensors> results(1 + kind.states);
  for (int64_t way = 0; way < directions; ++way) {
    Tensor inputs = matmul(x, part("W", call[1], way, {width, x.dim(2)}), false, true);
    const Tensor biases = part("B", call.optional(3), way, {checked_mul(2, width)});
    if (biases) inputs = inputs + narrow(biases, 0, 0, width);
    const Cell cell{call,
                    size,
                    std::span(activations).subspan(way * kind.activations.size()),
                    part("R", call[2], way, {width, size}),
                    biases ? narrow(biases, 0, width, width) : Tensor(),
                    part("P", call.optional(7), way, {3 * size})};
    Tensors states;
    for (size_t input = 5; input < 5 + kind.states; ++input) {
      const Shape shape{x.dim(1), size};
      states.push_back(call.has(input)
                           ? part("an initial state", batch_second(call[input]), way, shape)
                           : full(call.runtime(), x.dtype(), shape, 0));
    }
    results[0].push_back(unroll(kind, cell, inputs, way == 1 || direction == "reverse", states));
    for (size_t state = 0; state < kind.states; ++state)
      results[1 + state].push_back(states[state]);
  }

  const Tensor y = stacked(results[0], 1);
  Tensors outputs{batch_first ? permute(y, {2, 0, 1, 3}) : y};
  for (const Tensors& last : std::span(results).subspan(1)) {
    outputs.push_back(stacked(last, batch_first ? 1 : 0));
  }
  return outputs;
}

void declare_recurrence(const Registrar& registrar, const char* op, size_t max_inputs,
                        std::string_view own_attribute, const Kind& kind) {
  declare(registrar,
          {op,
           max_inputs,
           {"activation_alpha", "activation_beta", "activations", "clip", "direction",
            "hidden_size", "layout", "output_sequence", own_attribute}},
          [kind](const Call& call) { return recurrence(call, kind); });
}

}  // namespace

void add_recurrent(const Registrar& registrar) {
  declare_recurrence(registrar, "RNN", 6, {}, {1, 1, {"Tanh"}, plain_step});
  declare_recurrence(registrar, "GRU", 6, "linear_before_reset",
                     {3, 1, {"Sigmoid", "Tanh"}, gru_step});
  declare_recurrence(registrar, "LSTM", 8, "input_forget",
                     {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step});
}

}  // namespace tenon::onnx
