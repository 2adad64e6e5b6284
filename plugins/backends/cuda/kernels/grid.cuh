// Launching a kernel, sharing items among its threads, and combining what a block's threads hold.
// No grid depends on the device, so neither does the order of any sum.
#pragma once

#include <algorithm>

#include "operands.hpp"

namespace tenon::cuda {

inline constexpr int warp_size = 32;
inline constexpr unsigned whole_warp = 0xffffffffU;
inline constexpr int usual_block = 256;
/// Enough to fill any device. A kernel with more to do goes round again.
inline constexpr int64_t most_blocks = 1 << 16;

struct Grid {
  int64_t blocks;
  int threads;
  int layers = 1;  ///< gridDim.y
};

/// A thread for each item, in whole warps.
constexpr Grid grid_for(int64_t items, int most_threads = usual_block) {
  const int threads = std::max(threads_for(items, most_threads), int{warp_size});
  return {ceil_div(items, threads), threads};
}

template <class Arguments>
cudaError_t launch(void (*kernel)(Arguments), Grid grid, const Arguments& arguments,
                   cudaStream_t stream) {
  if (grid.blocks == 0) return cudaSuccess;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(std::min(grid.blocks, most_blocks), grid.layers);
  config.blockDim = dim3(grid.threads);
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, arguments);
}

/// Neighbouring threads get neighbouring items.
template <class Visit>
__device__ void for_each_item(int64_t count, Visit visit) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t item = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; item < count; item += step)
    visit(item);
}

/// Every thread of the block calls it, and all get the same result. The block has a power of two of
/// whole warps.
template <class T, class Combine>
__device__ T across_block(T value, Combine combine) {
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(whole_warp, value, distance));
  const unsigned warps = blockDim.x / warp_size;
  if (warps == 1) return value;

  __shared__ T of_warps[warp_size];
  if (threadIdx.x % warp_size == 0) of_warps[threadIdx.x / warp_size] = value;
  __syncthreads();
  value = of_warps[0];
  for (unsigned warp = 1; warp < warps; ++warp) value = combine(value, of_warps[warp]);
  __syncthreads();
  return value;
}

template <class T>
__device__ T block_sum(T value) {
  return across_block(value, [](T a, T b) { return a + b; });
}

__device__ inline void raise(Fault* fault, int64_t value) {
  fault->value = value;
  fault->is_raised = 1;
}

}  // namespace tenon::cuda
