// Many elements into one: reductions, and the sums that norms need.
#pragma once

#include "operands.hpp"

namespace tenon::cuda {

/// Each of `outputs` results stands for `count` members. A block takes `columns` results and gives
/// each `lanes` threads; `layers` such blocks share the members, and a second kernel joins them.
struct Fold {
  static constexpr int most_threads = 256;
  static constexpr int state_bytes = 16;

  Walk kept;     ///< to a result's first member
  Walk members;  ///< from there on
  int64_t outputs, count;
  int lanes, columns, layers;
  bool members_are_near;  ///< so neighbouring threads take neighbouring members, not results
  void* partials;         ///< scratch, if there are several layers

  uint64_t scratch_bytes() const { return layers > 1 ? outputs * layers * state_bytes : 0; }
};

enum class Combiner : uint8_t { sum, prod, amax, amin, argmax };

/// Of any type but uint64.
struct Reduction {
  Fold fold;
  Combiner combiner;
  Type type;
  const void* x;
  void* y;
  // The result of no members, in whichever of the two holds it.
  double real_start;
  int64_t whole_start;
};

/// The mean and the biased variance.
struct Moments {
  Fold fold;
  const float* x;
  float *mean, *variance;
};

/// The gradients of a norm's scale and bias.
struct NormSums {
  Fold fold;
  const float *dy, *x, *mean;
  /// In a layer norm each member has its mean and inverse deviation. In a batch norm each result
  /// has its mean and variance.
  const float* spread;
  bool is_layer_norm;
  float epsilon;
  float *dscale, *dbias;
};

/// Running sums along the middle of a row-major [outer, length, inner], a thread for each line.
struct Scan {
  const void* x;
  void* y;
  Type type;
  int64_t outer, length, inner;
  bool is_reversed;
};

cudaError_t enqueue(const Reduction& reduction, cudaStream_t stream);
cudaError_t enqueue(const Moments& moments, cudaStream_t stream);
cudaError_t enqueue(const NormSums& sums, cudaStream_t stream);
cudaError_t enqueue(const Scan& scan, cudaStream_t stream);

}  // namespace tenon::cuda
