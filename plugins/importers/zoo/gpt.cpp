// A decoder-only transformer with GPT-2's layers, names and initialisation, and an untied head.
#include <tenon/nn.hpp>

#include "models.hpp"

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

nn::LinearOptions projection(double deviation = usual_deviation) {
  return {.weight_start = nn::Distribution::normal(deviation),
          .bias_start = nn::Distribution::constant(0)};
}

/// A residual branch: it widens x, works on that, and projects it back.
class Branch : public nn::Module {
 protected:
  // The last layer starts smaller, so that the sum of all branches does not grow.
  Branch(const Config& config, const char* opening, int64_t widened, int64_t worked)
      : open_(add_module<nn::Linear>(opening, config.width, widened, projection())),
        close_(add_module<nn::Linear>(
            "c_proj", worked, config.width,
            projection(usual_deviation / std::sqrt(2 * static_cast<double>(config.layers))))),
        dropout_(add_module<nn::Dropout>("dropout", config.dropout)) {}

  virtual Tensor work(const Tensor& wide) const = 0;
  Tensor forward(const Tensor& x) override { return dropout_(close_(work(open_(x)))); }

 private:
  nn::Linear& open_;
  nn::Linear& close_;
  nn::Dropout& dropout_;
};

class SelfAttention : public Branch {
 public:
  explicit SelfAttention(const Config& config)
      : Branch(config, "c_attn", 3 * config.width, config.width), heads_(config.heads) {}

 private:
  Tensor work(const Tensor& wide) const override {
    const Tensors qkv = chunk(wide, 3, 2);
    return multi_head_attention(qkv[0], qkv[1], qkv[2], heads_, {}, /*causal=*/true);
  }

  int64_t heads_;
};

struct FeedForward : Branch {
  explicit FeedForward(const Config& config)
      : Branch(config, "c_fc", 4 * config.width, 4 * config.width) {}
  Tensor work(const Tensor& wide) const override { return gelu(wide, /*approximate=*/true); }
};

struct DecoderBlock : nn::Module {
  explicit DecoderBlock(const Config& config)
      : ln_1(add_module<nn::LayerNorm>("ln_1", config.width)),
        attn(add_module<SelfAttention>("attn", config)),
        ln_2(add_module<nn::LayerNorm>("ln_2", config.width)),
        mlp(add_module<FeedForward>("mlp", config)) {}

  Tensor forward(const Tensor& x) override {
    const Tensor y = x + attn(ln_1(x));
    return y + mlp(ln_2(y));
  }

  nn::Module &ln_1, &attn, &ln_2, &mlp;
};

struct Transformer : nn::Module {
  explicit Transformer(const Config& config)
      : tokens(add_module<nn::Embedding>("wte", config.vocabulary, config.width, start())),
        positions(add_module<nn::Embedding>("wpe", config.context, config.width, start())),
        drop(add_module<nn::Dropout>("drop", config.dropout)),
        blocks(add_module<nn::Sequential>("h")),
        norm(add_module<nn::LayerNorm>("ln_f", config.width)) {
    for (int64_t layer = 0; layer < config.layers; ++layer) blocks.append<DecoderBlock>(config);
  }

  static nn::Distribution start() { return nn::Distribution::normal(usual_deviation); }
  Tensor forward(const Tensor& ids) override {
    return norm(blocks(drop(tokens(ids) + positions.weight)));
  }

  nn::Embedding &tokens, &positions;
  nn::Dropout& drop;
  nn::Sequential& blocks;
  nn::LayerNorm& norm;
};

struct Gpt : nn::Module {
  Gpt(uint64_t seed, const Config& config)
      : Module(seed),
        body(add_module<Transformer>("transformer", config)),
        head(add_module<nn::Linear>(
            "lm_head", config.width, config.vocabulary,
            nn::LinearOptions{.bias = false, .weight_start = Transformer::start()})) {}

  Tensor forward(const Tensor& ids) override { return head(body(ids)); }

  nn::Module &body, &head;
};

}  // namespace

Graph gpt(uint64_t seed, const Request& request) {
  const Config config = configure(request);
  const Task task{
      "input_ids", DType::int64, {config.context}, "logits", {config.context, config.vocabulary}};
  return trace(task, Gpt(seed, config));
}

}  // namespace tenon::zoo
