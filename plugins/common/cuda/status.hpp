// The CUDA runtime's statuses as errors, and ownership of what it and its libraries hand out.
#pragma once

#include <cuda_runtime_api.h>

#include <tenon/error.hpp>

namespace tenon::cuda {

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  fail(status == cudaErrorMemoryAllocation ? TN_OUT_OF_MEMORY : TN_DEVICE, call,
       " failed: ", cudaGetErrorString(status));
}

/// Fails, with the reason, if there is none.
inline int count_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0)
    fail(TN_DEVICE, "no device: NVIDIA's driver (libcuda.so.1) is not installed");
  fail(TN_DEVICE, "no device: ", cudaGetErrorString(status ? status : cudaErrorNoDevice));
}

/// A destructor has nobody to tell of a failure, and a lost device fails the next call too.
template <class Handle, class Status>
class Owned {
 public:
  explicit Owned(Status (*destroy)(Handle)) : destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_) destroy_(handle_);
  }

  Handle get() const { return handle_; }
  /// For the call that creates it.
  Handle* out() { return &handle_; }

 private:
  Handle handle_ = nullptr;
  Status (*destroy_)(Handle);
};

}  // namespace tenon::cuda

/// Calls a function of the CUDA runtime, and throws if it fails.
#define TENON_CUDA(function, ...) ::tenon::cuda::check(function(__VA_ARGS__), #function)
