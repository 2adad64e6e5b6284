// Ops on rows of float32 that lie one after another. A block takes a row.
#pragma once

#include "operands.hpp"

namespace tenon::cuda {

struct Rows {
  int64_t count, length;
};

struct Softmax {
  Rows rows;
  const float* x;
  float* y;
  bool gives_log;
};

struct SoftmaxBackward {
  Rows rows;
  const float *dy, *y;
  float* dx;
};

struct LayerNorm {
  Rows rows;
  const float *x, *scale, *bias;  ///< the bias may be null
  float *y, *mean, *inverse_deviation;
  float epsilon;
};

/// The gradient of x alone.
struct LayerNormBackward {
  Rows rows;
  const float *dy, *x, *scale, *mean, *inverse_deviation;
  float* dx;
};

struct Labels {
  const int64_t* data;
  int64_t ignored;
};

/// A label that is no class raises the fault.
struct CrossEntropy {
  Rows rows;
  const float* logits;
  Labels labels;
  float *loss, *log_sum;
  float* losses;  ///< scratch, one for each row
  Fault* fault;
};

struct CrossEntropyBackward {
  Rows rows;
  const float *dloss, *logits, *log_sum;
  Labels labels;
  float* dlogits;
  float* share;  ///< scratch, one number
};

cudaError_t enqueue(const Softmax& softmax, cudaStream_t stream);
cudaError_t enqueue(const SoftmaxBackward& backward, cudaStream_t stream);
cudaError_t enqueue(const LayerNorm& norm, cudaStream_t stream);
cudaError_t enqueue(const LayerNormBackward& backward, cudaStream_t stream);
cudaError_t enqueue(const CrossEntropy& loss, cudaStream_t stream);
cudaError_t enqueue(const CrossEntropyBackward& backward, cudaStream_t stream);

}  // namespace tenon::cuda
