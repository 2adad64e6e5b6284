#include "random_network.hpp"

#include <random>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>

namespace tenon::test {
namespace {

constexpr int64_t batch = 6;
constexpr int64_t rows = 2 * batch + 3;
constexpr int64_t channels = 8;
constexpr int64_t side = 16;
constexpr int64_t classes = 5;

class Grower {
 public:
  Grower(RuntimeRef runtime, uint64_t seed, Tensors& variables)
      : runtime_(runtime), generator_(seed), variables_(variables) {}

  size_t below(size_t count) { return generator_() % count; }

  Tensor noise(const Shape& shape, double centre, double spread) {
    std::vector<float> values(element_count(shape));
    for (float& value : values)
      value = static_cast<float>(centre + spread * (static_cast<double>(below(2001)) / 1000 - 1));
    return Tensor::from(runtime_, shape, values);
  }

  Tensor network(const Tensor& x) {
    values_ = {x};
    for (size_t layers = 8 + below(20); layers > 0; --layers)
      values_.push_back(layer(values_.back()));
    return matmul(mean(values_.back(), {2, 3}), weight({channels, classes}));
  }

 private:
  Tensor variable(const Tensor& initial) {
    return variables_.emplace_back(Tensor::variable(cat('v', variables_.size()), initial));
  }

  /// Now and then, one that is in use already.
  Tensor weight(const Shape& shape) {
    const auto alike = std::find_if(weights_.begin(), weights_.end(), [&](const Tensor& other) {
      return same(other.extents(), shape);
    });
    if (alike != weights_.end() && below(3) == 0) return *alike;
    return weights_.emplace_back(variable(noise(shape, 0, 0.2)));
  }

  Tensor normalised(const Tensor& x) {
    Tensors parts;
    for (const double centre : {1, 0, 0, 1})
      parts.push_back(variable(noise({channels}, centre, 0.1)));
    return batch_norm(x, parts[0], parts[1], parts[2], parts[3]);
  }

  Tensor layer(const Tensor& x) {
    const Tensor earlier = values_[below(values_.size())];
    switch (below(10)) {
      case 0: return conv(x, weight({channels, channels, 3, 3}), {}, Window::uniform(2, 3, 1, 1));
      case 1:
        return relu(
            normalised(conv(x, weight({channels, channels, 1, 1}), {}, Window::uniform(2, 1))));
      case 2: return relu(normalised(x) + earlier);
      case 3: return dropout(x, 0.25);
      case 4: return tanh(x) * sigmoid(earlier);
      case 5: return transpose(gelu(matmul(x, weight({side, side}))));
      case 6: return concat({narrow(earlier, 1, 0, 3), narrow(x, 1, 1, channels - 3)}, 1);
      case 7: return reshape(softmax(reshape(x, {-1}, 2)), {side, side}, 2) + x;
      case 8: return max_pool(x, Window::uniform(2, 3, 1, 1));
      default: return layer_norm(x + earlier, weight({side}), {});
    }
  }

  RuntimeRef runtime_;
  std::mt19937_64 generator_;
  Tensors& variables_;
  Tensors weights_;
  Tensors values_;
};

}  // namespace

RandomNetwork::RandomNetwork(RuntimeRef runtime, uint64_t seed) {
  Grower grower(runtime, seed, variables);
  std::vector<int64_t> labels(rows);
  for (int64_t& label : labels) label = static_cast<int64_t>(grower.below(classes));
  columns = Dict::of("x", grower.noise({rows, channels, side, side}, 0, 1), "labels",
                     Tensor::from(runtime, {rows}, labels));

  settings = Dict::of("batch_size", batch, "epochs", 2, "lr", 0.01);
  const size_t recipe = grower.below(4);
  if (recipe == 0) settings.set("optimizer", "sgd", "momentum", 0.9);
  if (recipe == 1) settings.set("optimizer", "adamw", "clip_norm", 0.5);

  Trace trace(runtime);
  const Tensor example =
      Tensor::placeholder(runtime, DType::float32, {batch, channels, side, side});
  trace.output("logits", grower.network(trace.input("x", example, {"batch"})), {"batch"});
  model = trace.finish();
}

}  // namespace tenon::test
