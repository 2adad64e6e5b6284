// Pooling and batch norm, of float32 in row-major [batch, channels, ...].
#pragma once

#include "operands.hpp"

namespace tenon::cuda {

/// One spatial axis. A pool has three, of which the first ones may have an extent of 1.
struct PoolAxis {
  int input = 1, output = 1, kernel = 1, stride = 1, dilation = 1, pad = 0;
};

struct Pool {
  enum class Kind : uint8_t { max, average, average_with_padding };

  Kind kind;
  bool is_backward;
  PoolAxis axes[3];
  int64_t planes;
  const float* from;
  float* to;
  void* positions;  ///< a maximum's; uint8 or int32
  bool has_wide_positions;
  Fault* fault;  ///< raised by a position outside the window; null if they are known to be right
};

/// Batch norm's pass over the elements: y from x, or with `dy` the gradient of x.
struct NormalizeChannels {
  int64_t count, channels, plane;
  const float *x, *scale, *mean, *variance;
  float epsilon;
  const float* bias;                 ///< forwards
  const float *dy, *dscale, *dbias;  ///< backwards
  float per_member;                  ///< 1 over the number of elements in a channel
  float* result;
};

cudaError_t enqueue(const Pool& pool, cudaStream_t stream);
cudaError_t enqueue(const NormalizeChannels& norm, cudaStream_t stream);

}  // namespace tenon::cuda
