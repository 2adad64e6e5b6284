// Products, norms, attention and dropout. All but matmul and random_uniform are composites.
#pragma once

#include <tenon/builder.hpp>

namespace tenon {

/// Primitive. Over the last two axes, each operand transposed first if asked. Both have rank 2 or
/// more, and their leading axes broadcast.
inline Tensor matmul(const Tensor& a, const Tensor& b, bool transpose_a = false,
                     bool transpose_b = false) {
  return issue("matmul", {a, b}, Dict::of("transpose_a", transpose_a, "transpose_b", transpose_b));
}

inline Tensor softmax(const Tensor& x, int64_t axis = -1) {
  return issue("softmax", {x}, Dict::of("axis", axis));
}
/// y (dy - sum(dy y)).
inline Tensor softmax_backward(const Tensor& dy, const Tensor& y, int64_t axis) {
  return issue("softmax_backward", {dy, y}, Dict::of("axis", axis));
}
inline Tensor log_softmax(const Tensor& x, int64_t axis = -1) {
  return issue("log_softmax", {x}, Dict::of("axis", axis));
}

/// Modal. Channels are axis 1, and the other operands are [channels]. In training it is
/// batch_norm_training, and assigns to `mean` and `variance`, where they are variables,
/// momentum * old + (1 - momentum) * the batch's, with the unbiased variance. Otherwise it is
/// batch_norm_inference.
inline Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias,
                         const Tensor& mean, const Tensor& variance, double epsilon = 1e-5,
                         double momentum = 0.9) {
  return issue("batch_norm", {x, scale, bias, mean, variance},
               Dict::of("epsilon", epsilon, "momentum", momentum));
}
/// (x - mean) / sqrt(variance + epsilon) * scale + bias. The statistics get no gradient.
inline Tensor batch_norm_inference(const Tensor& x, const Tensor& scale, const Tensor& bias,
                                   const Tensor& mean, const Tensor& variance, double epsilon) {
  return issue("batch_norm_inference", {x, scale, bias, mean, variance},
               Dict::of("epsilon", epsilon));
}
/// Gives y, and the batch's mean and biased variance.
inline Tensors batch_norm_training(const Tensor& x, const Tensor& scale, const Tensor& bias,
                                   double epsilon) {
  return issue("batch_norm_training", {x, scale, bias}, Dict::of("epsilon", epsilon), 3);
}
/// From batch_norm_training's statistics, the gradients of x, scale and bias.
inline Tensors batch_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& scale,
                                   const Tensor& mean, const Tensor& variance, double epsilon) {
  return issue("batch_norm_backward", {dy, x, scale, mean, variance}, Dict::of("epsilon", epsilon),
               3);
}

/// Over the axes from `axis` on, which are the shape of `scale` and of `bias`; the bias may be left
/// out. Gives y, the mean and 1 / sqrt(variance + epsilon), those two with the axes kept as 1.
inline Tensors layer_norm_with_statistics(const Tensor& x, const Tensor& scale, const Tensor& bias,
                                          int64_t axis, double epsilon) {
  return issue("layer_norm", {x, scale, bias}, Dict::of("axis", axis, "epsilon", epsilon), 3);
}
inline Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& bias,
                         int64_t axis = -1, double epsilon = 1e-5) {
  return layer_norm_with_statistics(x, scale, bias, axis, epsilon)[0];
}
/// The gradients of x, scale and bias.
inline Tensors layer_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& scale,
                                   const Tensor& mean, const Tensor& inverse_deviation,
                                   int64_t axis) {
  return issue("layer_norm_backward", {dy, x, scale, mean, inverse_deviation},
               Dict::of("axis", axis), 3);
}

/// softmax(scale q k^T + mask) v, for q [..., L, D], k [..., S, D] and v [..., S, E] with the same
/// leading axes. The mask broadcasts to [..., L, S] and may be left out. With `causal`, query i
/// sees keys 0 to i alone. A query whose scores are all -infinity gives zeros.
///
/// Gives y, and [..., L, 2]: each query's largest score m (0 if that is -infinity) and
/// 1 / sum(exp(score - m)) (0 then). One log-sum-exp would lose the sum beside a mask of -3e38.
inline Tensors attention_with_statistics(const Tensor& q, const Tensor& k, const Tensor& v,
                                         const Tensor& mask, double scale, bool causal) {
  return issue("attention", {q, k, v, mask}, Dict::of("scale", scale, "causal", causal), 2);
}
inline Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask,
                        double scale, bool causal = false) {
  return attention_with_statistics(q, k, v, mask, scale, causal)[0];
}
/// The gradients of q, k and v.
inline Tensors attention_backward(const Tensor& dy, const Tensor& q, const Tensor& k,
                                  const Tensor& v, const Tensor& y, const Tensor& statistics,
                                  const Tensor& mask, double scale, bool causal) {
  return issue("attention_backward", {dy, q, k, v, y, statistics, mask},
               Dict::of("scale", scale, "causal", causal), 3);
}

/// Primitive. float32 in [0, 1), from `state`, int64 [key, counter]. Element i is the top 24 bits
/// of word i % 4 of Philox4x32-10 with that key and the counter (i / 4, counter), low halves first.
inline Tensor random_uniform(const Tensor& state, const Shape& shape) {
  return issue("random_uniform", {state}, Dict::of("shape", shape));
}

/// Modal. In training, zeroes each element with probability `rate`, scales the others to keep the
/// mean, and adds 1 to the counter of the mode's random state. Otherwise it is x.
inline Tensor dropout(const Tensor& x, double rate) {
  return issue("dropout", {x}, Dict::of("rate", rate));
}

}  // namespace tenon
