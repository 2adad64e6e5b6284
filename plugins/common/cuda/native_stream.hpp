// What the handles of the backend cuda mean to CUDA.
#pragma once

#include <cuda_runtime_api.h>
#include <tenon/c/stream.h>

#include <cstddef>

namespace tenon::cuda {

/// What tn_stream_native() points to.
struct NativeStream {
  cudaStream_t handle;
  int device;
};

/// An address's `memory` is a device pointer, or on the host an ordinary one.
template <class T = std::byte>
T* pointer(tn_address address) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(address.memory) + address.offset);
}

}  // namespace tenon::cuda
