// Attention, and the ops that transformers use around it.
#include <cmath>

#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

/// A bias under this stands for minus infinity, as masks of -10,000 and of the least float do.
constexpr double masking_bias = -1000;

/// [batch, sequence, heads * size] as [batch, heads, sequence, size], unless it is that already.
Tensor split_heads(const Call& call, size_t input, const char* attribute) {
  const Tensor& x = call[input];
  if (x.rank() == 4) return x;
  const auto heads = call.attr<int64_t>(attribute);
  require(x.rank() == 3 && heads > 0 && x.dim(2) % heads == 0, "input ", input, ", ", x,
          ", does not make ", heads, " heads");
  return transpose(reshape(x, {heads, x.dim(2) / heads}, 2), 1, 2);
}

Tensor merge_heads(const Tensor& x) {
  return reshape(transpose(x, 1, 2), {x.dim(1) * x.dim(3)}, 2);
}

/// Each head serves a run of successive query heads.
Tensor repeat_heads(const Tensor& x, int64_t heads) {
  if (x.dim(1) == heads) return x;
  require(x.dim(1) > 0 && heads % x.dim(1) == 0, heads, " query heads cannot share ", x.dim(1),
          " heads of keys and values");
  return reshape(
      broadcast(with_axis(x, 2), {x.dim(0), x.dim(1), heads / x.dim(1), x.dim(2), x.dim(3)}),
      {heads, x.dim(2), x.dim(3)}, 1);
}

/// What is added to the scores, or none. With `causal`, query i sees the keys up to `past` + i.
Tensor score_bias(const Call& call, const Tensor& q, int64_t keys, bool causal, int64_t past) {
  Tensor bias;
  const auto allow = [&](const Tensor& allowed) {
    bias = where(allowed, bias ? bias : scalar_like(q, 0), scalar_like(q, -HUGE_VAL));
  };
  if (call.has(3)) {
    if (call[3].dtype() == DType::boolean) {
      allow(call[3]);
    } else {
      bias = cast(call[3], q.dtype());
    }
    // From opset 24 a mask may be short of the keys; before, an extent of 1 broadcasts.
    if (bias.rank() > 0 && bias.dim(-1) < keys && (call.version() >= 24 || bias.dim(-1) > 1)) {
      const Shape none(bias.rank(), 0);
      Shape after = none;
      after.back() = keys - bias.dim(-1);
      bias = pad(bias, none, after, none, -HUGE_VAL);
    }
  }
  const Tensor places = arange(call.runtime(), keys);
  if (causal) {
    const Tensor queries = with_trailing_axes(arange(call.runtime(), q.dim(2)), 2);
    allow(less_equal(places, queries + scalar_like(queries, past)));
  }
  if (call.has(6)) allow(less(places, with_trailing_axes(call[6], 4)));
  return bias;
}

/// Step by step, for a cap on the scores or a look at them. Gives y and the stage asked for.
std::pair<Tensor, Tensor> attend_in_stages(const Call& call, const Tensor& product,
                                           const Tensor& bias, const Tensor& v) {
  const double cap = call.attr("softcap", 0.0);
  const Tensor masked = bias ? product + bias : product;
  Tensor capped = cap > 0 ? tanh(masked / cap) * cap : masked;
  // The cap must not bring back a key that is masked out.
  if (cap > 0 && bias) capped = where(less(bias, scalar_like(bias, masking_bias)), masked, capped);
  // As with the standard op, a query that sees no key gives zeros.
  const Tensor zero = scalar_like(capped, 0);
  const Tensor is_blind = equal(amax(capped, {-1}, true), scalar_like(capped, -HUGE_VAL));
  const Tensor weights = where(is_blind, zero, softmax(where(is_blind, zero, capped)));
  const Tensors stages{product, masked, capped, weights};
  const auto stage = call.attr<int64_t>("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < 4, "qk_matmul_output_mode must be 0 to 3, not ", stage);
  return {matmul(weights, v), stages[stage]};
}

/// The softmax is taken in float32 or wider, whatever softmax_precision says.
Results attend(const Call& call) {
  const Tensor q = split_heads(call, 0, "q_num_heads");
  Tensor keys = split_heads(call, 1, "kv_num_heads");
  Tensor values = split_heads(call, 2, "kv_num_heads");
  const int64_t past = call.has(4) ? call[4].dim(2) : 0;
  if (call.has(4) || call.has(5)) {
    keys = concat({call[4], keys}, 2);
    values = concat({call[5], values}, 2);
  }
  const Tensor k = repeat_heads(keys, q.dim(1));
  const Tensor v = cast(repeat_heads(values, q.dim(1)), q.dtype());
  const double scale = call.attr("scale", 1 / std::sqrt(static_cast<double>(q.dim(3))));
  const bool causal = call.attr("is_causal", false);

  Tensor y;
  Tensor scores;
  if (call.output_count() > 3 || call.attr("softcap", 0.0) > 0) {
    std::tie(y, scores) = attend_in_stages(call, matmul(q, k, false, true) * scale,
                                           score_bias(call, q, k.dim(2), causal, past), v);
  } else {
    const Tensor bias = score_bias(call, q, k.dim(2), causal && past > 0, past);
    y = attention(q, k, v, bias, scale, causal && past == 0);
  }
  return {call[0].rank() == 3 ? merge_heads(y) : y, keys, values, scores};
}

/// Turns pairs of each head's first elements: neighbours, or else one from each half.
Tensor rotary_embedding(const Call& call) {
  const Tensor x = split_heads(call, 0, "num_heads");
  auto turned = call.attr<int64_t>("rotary_embedding_dim", 0);
  if (turned == 0) turned = x.dim(3);
  require(turned > 0 && turned % 2 == 0 && turned <= x.dim(3), "it cannot turn ", turned,
          " of the ", x.dim(3), " elements of a head in pairs");
  const int64_t pairs = turned / 2;
  const auto table = [&](size_t input) {
    const Tensor rows = call.has(3) ? gather(call[input], call[3]) : call[input];
    require(rows.rank() == 3, "input ", input, " must give [batch, sequence, pairs], not ", rows);
    return with_axis(narrow(rows, 2, 0, pairs), 1);
  };
  const Tensor cosines = table(1);
  const Tensor sines = table(2);

  const bool interleaved = call.attr("interleaved", false);
  const int64_t step = interleaved ? 2 : 1;
  const Tensor first = slice(x, {3}, {0}, {pairs}, {step});
  const Tensor second = slice(x, {3}, {interleaved ? 1 : pairs}, {pairs}, {step});
  const Tensors halves{cosines * first - sines * second, sines * first + cosines * second};
  Tensor y = interleaved ? reshape(stacked(halves, 4), {turned}, 3) : concat(halves, 3);
  if (turned < x.dim(3)) y = concat({y, narrow(x, 3, turned, x.dim(3) - turned)}, 3);
  return call[0].rank() == 3 ? merge_heads(y) : y;
}

/// Writes each row's new positions into a cache, from that row's own start.
Tensor write_to_cache(const Call& call) {
  const Tensor& cache = call[0];
  const Tensor& update = call[1];
  const int64_t axis = normalize_axis(call.attr<int64_t>("axis", -2), cache.rank());
  require(axis > 0, "its axis cannot be that of the batch");
  Tensor places = with_trailing_axes(arange(call.runtime(), update.dim(axis)), cache.rank() - axis);
  if (call.has(2)) places = places + with_trailing_axes(call[2], cache.rank());
  if (choice(call, "mode", {"linear", "circular"}) == "circular") {
    places = floored_remainder(places, scalar_like(places, cache.dim(axis)));
  }
  return scatter_elements(cache, expand(places, update.shape()), update, axis, false);
}

}  // namespace

void add_attention(const Registrar& registrar) {
  declare(registrar,
          {"Attention",
           7,
           {"is_causal", "kv_num_heads", "q_num_heads", "qk_matmul_output_mode", "scale", "softcap",
            "softmax_precision"},
           23},
          attend);
  declare(registrar,
          {"RotaryEmbedding", 4, {"interleaved", "num_heads", "rotary_embedding_dim"}, 23},
          rotary_embedding);
  declare(registrar, {"TensorScatter", 3, {"axis", "mode"}, 24}, write_to_cache);
}

}  // namespace tenon::onnx
