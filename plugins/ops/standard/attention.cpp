// Scaled dot-product attention.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

/// The operands that the forward and the backward op share, and the formulas of both.
struct Attention {
  Tensor q;
  Tensor k;
  Tensor v;
  Tensor mask;
  double scale;
  bool causal;

  Attention(const Call& call, size_t q_index, size_t mask_index)
      : q(call[q_index]),
        k(call[q_index + 1]),
        v(call[q_index + 2]),
        mask(call.optional(mask_index)),
        scale(number_attr(call, "scale")),
        causal(call.attr<bool>("causal")) {}

  /// [..., L, columns]
  Shape per_query(int64_t columns) const {
    return joined(leading_extents(q), Shape{q.dim(-2), columns});
  }

  void check() const {
    check_least_rank("q", q, 2);
    check_least_rank("k", k, 2);
    check_least_rank("v", v, 2);
    check_shape("k", k, joined(leading_extents(q), Shape{k.dim(-2), q.dim(-1)}));
    check_shape("v", v, joined(leading_extents(q), Shape{k.dim(-2), v.dim(-1)}));
    const Shape shape = per_query(k.dim(-2));
    require(!mask || broadcasts_to(mask.extents(), shape), "the mask, ", mask,
            ", does not broadcast to the scores' ", shape);
  }

  Tensor scores() const {
    Tensor all = plus(matmul(q, k, false, true) * scale, mask);
    if (!causal) return all;
    const Tensor queries = reshape(arange(q.runtime(), q.dim(-2)), {q.dim(-2), 1});
    const Tensor is_seen = less_equal(arange(q.runtime(), k.dim(-2)), queries);
    return where(is_seen, all, scalar_like(q, -infinity));
  }

  static Tensor weights(const Tensor& scores, const Tensor& statistics) {
    return exp(scores - narrow(statistics, -1, 0, 1)) * narrow(statistics, -1, 1, 1);
  }

  Tensor score_gradient(const Tensor& weights, const Tensor& dy, const Tensor& y) const {
    return weights * (matmul(dy, v, false, true) - sum(dy * y, {-1}, true));
  }
  Tensor q_gradient(const Tensor& dscores) const { return matmul(dscores, k) * scale; }
  Tensor k_gradient(const Tensor& dscores) const { return matmul(dscores, q, true) * scale; }
};

Results attention_shape(const Call& call) {
  check_signature(call, 3, {"scale", "causal"}, 1);
  check_types(Types::floating, call.inputs());
  const Attention head(call, 0, 3);
  head.check();
  return {like(head.q, head.per_query(head.v.dim(-1))), like(head.q, head.per_query(2))};
}

Results attention_lowering(const Call& call) {
  const Attention head(call, 0, 3);
  const Tensor scores = head.scores();
  const Tensor largest = amax(scores, {-1}, true);
  const Tensor is_blind = equal(largest, scalar_like(scores, -infinity));
  const Tensor zero = scalar_like(scores, 0);
  const Tensor shift = where(is_blind, zero, largest);
  const Tensor exponentials = exp(scores - shift);
  const Tensor inverse_sum = where(is_blind, zero, 1 / sum(exponentials, {-1}, true));
  return {matmul(exponentials * inverse_sum, head.v), concat({shift, inverse_sum}, -1)};
}

/// What the scores get through the statistics m and r. With `top` the derivative of m, that of r
/// is r (top - weights).
Tensor through_statistics(const Tensor& scores, const Tensor& weights, const Tensor& statistics,
                          const Tensor& dstatistics) {
  const Tensor r = narrow(statistics, -1, 1, 1);
  const Tensor is_top = cast(equal(scores, amax(scores, {-1}, true)), scores.dtype());
  const Tensor top = masked(greater(r, scalar_like(r, 0)), is_top / sum(is_top, {-1}, true));
  return narrow(dstatistics, -1, 0, 1) * top + narrow(dstatistics, -1, 1, 1) * r * (top - weights);
}

Results attention_gradient(const Backward& call) {
  const Attention head(call, 0, 3);
  const Tensor& dy = call.dy(0);
  const Tensor& y = call.output(0);
  const Tensor& statistics = call.output(1);
  if (!call.dy(1) && !call.needs(3)) {
    return needed(call, attention_backward(dy, head.q, head.k, head.v, y, statistics, head.mask,
                                           head.scale, head.causal));
  }

  // The fused op never shows the scores' gradient, which these cases need.
  const Tensor scores = head.scores();
  const Tensor weights = Attention::weights(scores, statistics);
  const Tensor dscores =
      plus(dy ? head.score_gradient(weights, dy, y) : Tensor(),
           call.dy(1) ? through_statistics(scores, weights, statistics, call.dy(1)) : Tensor());
  Tensors gradients(4);
  if (call.needs(0)) gradients[0] = head.q_gradient(dscores);
  if (call.needs(1)) gradients[1] = head.k_gradient(dscores);
  if (call.needs(2) && dy) gradients[2] = matmul(weights, dy, true);
  if (call.needs(3)) gradients[3] = sum_to(dscores, head.mask);
  return gradients;
}

Results attention_backward_shape(const Call& call) {
  check_signature(call, 6, {"scale", "causal"}, 1);
  check_types(Types::floating, call.inputs());
  const Attention head(call, 1, 6);
  head.check();
  check_shape("dy", call[0], head.per_query(head.v.dim(-1)));
  check_shape("y", call[4], call[0].extents());
  check_shape("the statistics", call[5], head.per_query(2));
  return {like(head.q), like(head.k), like(head.v)};
}

Results attention_backward_lowering(const Call& call) {
  const Attention head(call, 1, 6);
  const Tensor weights = Attention::weights(head.scores(), call[5]);
  const Tensor dscores = head.score_gradient(weights, call[0], call[4]);
  return {head.q_gradient(dscores), head.k_gradient(dscores), matmul(weights, call[0], true)};
}

}  // namespace

void add_attention(const Registrar& registrar) {
  add_op(registrar, {.name = "attention",
                     .description = "softmax(scale q k^T + mask) v",
                     .shape = attention_shape,
                     .lower = widened(attention_lowering),
                     .gradient = attention_gradient});
  add_op(registrar, {.name = "attention_backward",
                     .description = "The gradients of attention",
                     .shape = attention_backward_shape,
                     .lower = widened(attention_backward_lowering)});
}

}  // namespace tenon::standard
