// TensorFlow keeps channels last, and the standard ops keep them first. A convolution is therefore
// lowered between two permutes. The ops after it look back, work on what was permuted, and permute
// their own result, so that the next convolution finds channels first and no permute is left.
#pragma once

#include <functional>
#include <tenon/ops.hpp>

namespace tenon::tensorflow {

/// Whether x is the result of channels_last().
bool was_channels_first(const Tensor& x);

/// Below rank 3 these change nothing.
Tensor channels_first(const Tensor& x);
Tensor channels_last(const Tensor& x);
/// Where channels_first() puts an axis.
int64_t channels_first_axis(int64_t axis, int64_t rank);

/// The operand of an op that keeps every axis, with channels first if it had them so.
class Unpermuted {
 public:
  explicit Unpermuted(const Tensor& x)
      : is_moved_(was_channels_first(x)), tensor_(is_moved_ ? channels_first(x) : x) {}

  const Tensor& tensor() const { return tensor_; }
  /// Where one of the operand's axes lies in tensor().
  int64_t axis(int64_t given) const;
  Shape axes(Shape given) const;
  /// A result, in the operand's order again.
  Tensor restored(const Tensor& y) const { return is_moved_ ? channels_last(y) : y; }

 private:
  bool is_moved_;
  Tensor tensor_;
};

/// What `rule` makes of operands that broadcast, with channels first if one of them had them so.
Tensor in_either_layout(const Tensors& operands, const std::function<Tensor(const Tensors&)>& rule);

/// Whether a call's attribute data_format puts channels first.
bool has_channels_first(const Call& call);

}  // namespace tenon::tensorflow
