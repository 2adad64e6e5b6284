#include <cmath>

#include "access.cuh"
#include "grid.cuh"
#include "optimizers.hpp"

namespace tenon::cuda {
namespace {

__device__ float decayed(const Update& update, float gradient, float weight) {
  return update.weight_decay == 0 ? gradient : gradient + weight * update.weight_decay;
}

__global__ void sgd_kernel(const __grid_constant__ Sgd sgd) {
  const Update& update = sgd.update;
  const float rate = *update.rate;
  for_each_item(ceil_div(update.count, 4), [&](int64_t item) {
    const int64_t first = item * 4;
    const int count = lanes_from(first, update.count);
    const Quad gradient = load_quad(update.gradient + first, count);
    Quad weights = load_quad(update.weights + first, count);
    Quad step = sgd.velocity ? load_quad(sgd.velocity + first, count) : Quad{};
    for_each_lane(4, [&](int lane) {
      step[lane] = step[lane] * sgd.momentum + decayed(update, gradient[lane], weights[lane]);
      weights[lane] -= rate * step[lane];
    });
    store_quad(update.next_weights + first, count, weights);
    if (sgd.velocity) store_quad(sgd.next_velocity + first, count, step);
  });
}

/// 1 - beta^step, by squaring: a few products in float64, which many devices are slow at.
__device__ float correction(double beta, int64_t step) {
  double power = 1;
  for (auto bits = static_cast<uint64_t>(step < 0 ? -step : step); bits; bits >>= 1, beta *= beta) {
    if (bits & 1U) power *= beta;
  }
  return static_cast<float>(1 - (step < 0 ? 1 / power : power));
}

__global__ void adam_kernel(const __grid_constant__ Adam adam) {
  // The betas, what they leave of 1, and the two corrections.
  __shared__ float shared[6];
  if (threadIdx.x < 2) {
    const double beta = threadIdx.x == 0 ? adam.beta1 : adam.beta2;
    shared[threadIdx.x] = static_cast<float>(beta);
    shared[threadIdx.x + 2] = static_cast<float>(1 - beta);
    shared[threadIdx.x + 4] = correction(beta, *adam.step);
  }
  __syncthreads();
  const float beta1 = shared[0], beta2 = shared[1], rest1 = shared[2], rest2 = shared[3];
  const Update& update = adam.update;
  const float rate = *update.rate / shared[4];
  const float square_correction = shared[5];
  const float kept = adam.is_decoupled ? 1 - *update.rate * update.weight_decay : 1;

  for_each_item(ceil_div(update.count, 4), [&](int64_t item) {
    const int64_t first = item * 4;
    const int count = lanes_from(first, update.count);
    const Quad gradient = load_quad(update.gradient + first, count);
    Quad weights = load_quad(update.weights + first, count);
    Quad mean = load_quad(adam.mean + first, count);
    Quad square = load_quad(adam.square + first, count);
    for_each_lane(4, [&](int lane) {
      const float g =
          adam.is_decoupled ? gradient[lane] : decayed(update, gradient[lane], weights[lane]);
      mean[lane] = mean[lane] * beta1 + g * rest1;
      square[lane] = square[lane] * beta2 + g * g * rest2;
      const float deviation = std::sqrt(square[lane] / square_correction) + adam.epsilon;
      weights[lane] = weights[lane] * kept - rate * (mean[lane] / deviation);
    });
    store_quad(update.next_weights + first, count, weights);
    store_quad(adam.next_mean + first, count, mean);
    store_quad(adam.next_square + first, count, square);
  });
}

}  // namespace

cudaError_t enqueue(const Sgd& sgd, cudaStream_t stream) {
  return launch(sgd_kernel, grid_for(ceil_div(sgd.update.count, 4)), sgd, stream);
}

cudaError_t enqueue(const Adam& adam, cudaStream_t stream) {
  return launch(adam_kernel, grid_for(ceil_div(adam.update.count, 4)), adam, stream);
}

}  // namespace tenon::cuda
