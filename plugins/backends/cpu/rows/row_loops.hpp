// The passes over one row from which softmax, cross-entropy and attention are made. A result may
// take the place of an operand.
#pragma once

#include "machine.hpp"

namespace tenon::cpu {

struct RowLoops {
  /// NaN may be overlooked: it shows in the exponentials.
  float (*largest)(const float* x, int64_t count);
  /// x = x scale + mask, where the mask may be null. Gives the largest.
  float (*score)(float* x, int64_t count, float scale, const float* mask);
  /// The sum of exp(x - shift), which are kept in y unless that is null. None is far over `shift`.
  float (*sum_of_exp)(const float* x, int64_t count, float shift, float* y);
  /// y = exp(x - shift) factor.
  void (*scaled_exp)(const float* x, int64_t count, float shift, float factor, float* y);
  /// y = (x - shift) factor + offset.
  void (*affine)(const float* x, int64_t count, float shift, float factor, float offset, float* y);
  float (*dot)(const float* a, const float* b, int64_t count);
  /// dx = y (dy - shift) factor.
  void (*softmax_gradient)(const float* dy, const float* y, int64_t count, float shift,
                           float factor, float* dx);
  /// How many are left when those at the end that are at most `limit` are dropped.
  int64_t (*trimmed_count)(const float* x, int64_t count, float limit);
};

const RowLoops& row_loops(Isa isa);

}  // namespace tenon::cpu
