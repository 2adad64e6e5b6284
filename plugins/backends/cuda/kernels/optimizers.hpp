// The optimizers' updates, of float32. Each result may take its operand's place.
#pragma once

#include "operands.hpp"

namespace tenon::cuda {

struct Update {
  int64_t count;
  const float *weights, *gradient, *rate;
  float* next_weights;
  float weight_decay;
};

struct Sgd {
  Update update;
  const float* velocity;  ///< may be null
  float* next_velocity;
  float momentum;
};

struct Adam {
  Update update;
  const int64_t* step;
  const float *mean, *square;
  float *next_mean, *next_square;
  double beta1, beta2;
  float epsilon;
  bool is_decoupled;
};

cudaError_t enqueue(const Sgd& sgd, cudaStream_t stream);
cudaError_t enqueue(const Adam& adam, cudaStream_t stream);

}  // namespace tenon::cuda
