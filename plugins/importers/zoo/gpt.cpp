// A decoder-only transformer with GPT-2's layers, names and initialisation, and an untied head.
#include "models.hpp"
#include "nn/embedding.hpp"
#include "nn/linear.hpp"
#include "nn/norms.hpp"

namespace tenon::zoo {
namespace {

constexpr double usual_deviation = 0.02;

struct Config {
  int64_t vocabulary;
  int64_t context;
  int64_t width;
  int64_t layers;
  int64_t heads;
  double dropout;
};

Config configure(const Request& request) {
  const Dict& sizes = request.sizes();
  const Shape row = sizes.at("input_shape", Shape{256});
  const DType dtype = sizes.at("input_dtype", DType::int64);
  require(row.size() == 1 && row[0] > 0 && is_integer(dtype),
          "it takes rows of token ids, but a row is ", dtype, row);
  const int64_t seen =
      std::max(sizes.at<int64_t>("input_limit", 0), sizes.at<int64_t>("classes", 0));
  const Config config{.vocabulary = request.count("vocab").value_or(seen > 0 ? seen : 8192),
                      .context = request.count("context").value_or(row[0]),
                      .width = request.count("width").value_or(256),
                      .layers = request.count("layers").value_or(6),
                      .heads = request.count("heads").value_or(4),
                      .dropout = request.rate("dropout")};
  require(config.vocabulary >= seen, "vocab is ", config.vocabulary, ", but the data has the id ",
          seen - 1);
  require(config.width % config.heads == 0, "a width of ", config.width, " does not divide into ",
          config.heads, " heads");
  return config;
}

Tensor dropped(const Config& config, const Tensor& x) {
  return config.dropout > 0 ? dropout(x, config.dropout) : x;
}

Tensor project(const nn::Scope& scope, const Tensor& x, int64_t outputs,
               double deviation = usual_deviation) {
  return nn::Linear(scope, x.dim(-1), outputs,
                    {.weight_start = nn::Distribution::normal(deviation),
                     .bias_start = nn::Distribution::constant(0)})(x);
}

/// The last layer of a residual branch starts smaller, so that the sum of them all does not grow.
Tensor close_branch(const nn::Scope& scope, const Config& config, const Tensor& x) {
  const double deviation = usual_deviation / std::sqrt(2 * static_cast<double>(config.layers));
  return dropped(config, project(scope / "c_proj", x, config.width, deviation));
}

Tensor self_attention(const nn::Scope& scope, const Config& config, const Tensor& x) {
  const ModeScope named = scope.enter();
  const int64_t depth = config.width / config.heads;
  const Tensor all = project(scope / "c_attn", x, 3 * config.width);
  Tensors parts;  // queries, keys and values, as [batch, heads, context, depth]
  for (int64_t index = 0; index < 3; ++index) {
    const Tensor part = narrow(all, 2, index * config.width, config.width);
    parts.push_back(transpose(reshape(part, {config.heads, depth}, 2), 1, 2));
  }
  const double scale = 1 / std::sqrt(static_cast<double>(depth));
  const Tensor y = attention(parts[0], parts[1], parts[2], {}, scale, /*causal=*/true);
  return close_branch(scope, config, reshape(transpose(y, 1, 2), {config.width}, 2));
}

Tensor feed_forward(const nn::Scope& scope, const Config& config, const Tensor& x) {
  const ModeScope named = scope.enter();
  const Tensor wide = project(scope / "c_fc", x, 4 * config.width);
  return close_branch(scope, config, gelu(wide, /*approximate=*/true));
}

Tensor block(const nn::Scope& scope, const Config& config, Tensor x) {
  const ModeScope named = scope.enter();
  x = x + self_attention(scope / "attn", config, nn::LayerNorm(scope / "ln_1", config.width)(x));
  return x + feed_forward(scope / "mlp", config, nn::LayerNorm(scope / "ln_2", config.width)(x));
}

}  // namespace

Graph gpt(const nn::Scope& root, const Request& request) {
  const Config config = configure(request);
  const Task task{
      "input_ids", DType::int64, {config.context}, "logits", {config.context, config.vocabulary}};
  return trace(root.runtime(), task, [&](const Tensor& ids) {
    const nn::Scope body = root / "transformer";
    const auto start = nn::Distribution::normal(usual_deviation);
    const nn::Embedding tokens(body / "wte", config.vocabulary, config.width, start);
    const nn::Embedding positions(body / "wpe", config.context, config.width, start);
    Tensor x = dropped(config, tokens(ids) + positions.weight());
    for (int64_t layer = 0; layer < config.layers; ++layer) {
      x = block(body / "h" / cat(layer), config, x);
    }
    x = nn::LayerNorm(body / "ln_f", config.width)(x);
    return nn::Linear(root / "lm_head", config.width, config.vocabulary,
                      {.bias = false, .weight_start = start})(x);
  });
}

}  // namespace tenon::zoo
