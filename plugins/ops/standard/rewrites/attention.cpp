// Recognises attention from its last product:
//
//   scores = (q * c) (k * c)^T * c, where each constant is optional and may be a divisor
//   masked = scores, or scores + mask, or where(condition, scores, -infinity) either way round
//   weights = softmax(masked), perhaps with its NaNs replaced by 0
//   y = weights v
//
// Without that replacement a query that sees no key gave NaN, and now gives zeros.
#include <cmath>

#include "checks.hpp"
#include "formulas.hpp"
#include "rewrites/patterns.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

/// Looks through where(is_nan(x), 0, x).
Tensor unguarded(const Tensor& weights) {
  const Call guard = origin_of(weights);
  if (!guard.is("where")) return weights;
  const Call test = origin_of(guard[0]);
  const bool is_guard = test.is("is_nan") && test[0].is(guard[2]) &&
                        uniform_value(guard[1]) == 0.0 &&
                        same(guard[2].extents(), weights.extents());
  return is_guard ? guard[2] : weights;
}

/// One of the three operands, as it enters its product.
struct Matrices {
  Tensor tensor;
  bool transposed;

  /// With the last two axes as attention takes them.
  Tensor upright() const { return transposed ? transpose(tensor) : tensor; }
};

struct Scores {
  Matrices q;
  Matrices k;
  double scale;
  Tensor mask{};
};

/// `shape` is that of the weights: nothing on the way may have broadcast the scores.
std::optional<Scores> as_product(const Tensor& tensor, ShapeView shape) {
  const Scaled scores = unscaled(tensor);
  const Call product = origin_of(scores.base);
  if (!product.is("matmul") || !same(tensor.extents(), shape)) return std::nullopt;
  const Scaled q = unscaled(product[0]);
  const Scaled k = unscaled(product[1]);
  return Scores{{q.base, product.attr<bool>("transpose_a")},
                {k.base, !product.attr<bool>("transpose_b")},
                scores.factor * q.factor * k.factor};
}

std::optional<Scores> as_scores(const Tensor& tensor) {
  const Call masking = origin_of(tensor);
  const ShapeView shape = tensor.extents();
  for (size_t side = 0; side < 2; ++side) {
    if (masking.is("add")) {
      auto scores = as_product(masking[side], shape);
      if (!scores) continue;
      scores->mask = masking[1 - side];
      return scores;
    }
    if (masking.is("where") && uniform_value(masking[2 - side]) == -infinity) {
      auto scores = as_product(masking[1 + side], shape);
      if (!scores) continue;
      const Tensor seen = scalar_like(tensor, 0);
      const Tensor hidden = scalar_like(tensor, -infinity);
      scores->mask = side == 0 ? where(masking[0], seen, hidden) : where(masking[0], hidden, seen);
      return scores;
    }
  }
  return as_product(tensor, shape);
}

Results recognise_attention(const Call& call) {
  if (call.attr<bool>("transpose_a")) return {};
  const Tensor weights = unguarded(call[0]);
  const Call softmax = origin_of(weights);
  const int64_t rank = weights.rank();
  if (!softmax.is("softmax") || axis_attr(softmax, rank) != rank - 1) return {};
  const auto scores = as_scores(softmax[0]);
  if (!scores || !std::isfinite(scores->scale)) return {};

  // Heads may share their keys and values. A matrix of lower rank is a layer's weights instead.
  const Matrices v{call[1], call.attr<bool>("transpose_b")};
  const Shape leading = leading_extents(weights);
  for (const Matrices& operand : {scores->q, scores->k, v}) {
    if (operand.tensor.rank() != rank || !broadcasts_to(leading_extents(operand.tensor), leading))
      return {};
  }
  const auto per_head = [&](const Matrices& operand) {
    const Tensor upright = operand.upright();
    return broadcast_to(upright, joined(leading, upright.extents().last(2)));
  };
  return attention(per_head(scores->q), per_head(scores->k), per_head(v), scores->mask,
                   scores->scale);
}

}  // namespace

void add_attention_rewrites(const Registrar& registrar) {
  add_rewrite(registrar, "matmul", recognise_attention);
}

}  // namespace tenon::standard
