// These are the calls that cuDNN 9 has kept from earlier versions, and marks as deprecated. They
// are a few functions where its graph interface is a few dozen descriptors.
#include "cudnn.hpp"

#include <cudnn.h>

#include <optional>

#include "common/cuda/libraries.hpp"

namespace tenon::cuda {
namespace {

using Pass = ConvolutionShape::Pass;

struct CudnnApi {
  static constexpr const char* library = "libcudnn.so.9";

  TENON_LIBRARY_FUNCTION(cudnnCreate);
  TENON_LIBRARY_FUNCTION(cudnnDestroy);
  TENON_LIBRARY_FUNCTION(cudnnSetStream);
  TENON_LIBRARY_FUNCTION(cudnnGetErrorString);
  TENON_LIBRARY_FUNCTION(cudnnCreateTensorDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnDestroyTensorDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnSetTensorNdDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnCreateFilterDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnDestroyFilterDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnSetFilterNdDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnCreateConvolutionDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnDestroyConvolutionDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnSetConvolutionNdDescriptor);
  TENON_LIBRARY_FUNCTION(cudnnSetConvolutionGroupCount);
  TENON_LIBRARY_FUNCTION(cudnnSetConvolutionMathType);
  TENON_LIBRARY_FUNCTION(cudnnGetConvolutionForwardAlgorithm_v7);
  TENON_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardDataAlgorithm_v7);
  TENON_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  TENON_LIBRARY_FUNCTION(cudnnGetConvolutionForwardWorkspaceSize);
  TENON_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardDataWorkspaceSize);
  TENON_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  TENON_LIBRARY_FUNCTION(cudnnConvolutionForward);
  TENON_LIBRARY_FUNCTION(cudnnConvolutionBackwardData);
  TENON_LIBRARY_FUNCTION(cudnnConvolutionBackwardFilter);
};

const CudnnApi& cudnn_api() {
  static const CudnnApi loaded;
  return loaded;
}

void check_cudnn(cudnnStatus_t status, const char* call) {
  if (status != CUDNN_STATUS_SUCCESS)
    fail(TN_DEVICE, call, " failed: ", cudnn_api().cudnnGetErrorString(status));
}

#define TENON_CUDNN(function, ...) check_cudnn(cudnn_api().function(__VA_ARGS__), #function)

/// A handle serves one thread and one stream at a time.
cudnnHandle_t handle_in(std::shared_ptr<void>& place, cudaStream_t stream = nullptr) {
  if (!place) {
    cudnnHandle_t handle = nullptr;
    TENON_CUDNN(cudnnCreate, &handle);
    const std::shared_ptr<cudnnContext> owner(handle, cudnn_api().cudnnDestroy);
    if (stream) TENON_CUDNN(cudnnSetStream, handle, stream);
    place = owner;
  }
  return static_cast<cudnnHandle_t>(place.get());
}

std::vector<int> narrowed(const Shape& numbers) { return {numbers.begin(), numbers.end()}; }

struct Activations : Owned<cudnnTensorDescriptor_t, cudnnStatus_t> {
  explicit Activations(const Shape& shape) : Owned(cudnn_api().cudnnDestroyTensorDescriptor) {
    TENON_CUDNN(cudnnCreateTensorDescriptor, out());
    TENON_CUDNN(cudnnSetTensorNdDescriptor, get(), CUDNN_DATA_FLOAT, static_cast<int>(shape.size()),
                narrowed(shape).data(), narrowed(row_major_strides(shape)).data());
  }
};

struct Algorithm {
  int number;
  size_t workspace_bytes;
};

/// `rank` lists candidates, the likely fastest first, and `measure` tells one's workspace. Beyond
/// `modest`, the least workspace wins.
template <class Candidate, class Rank, class Measure>
Algorithm choose(size_t modest, Rank rank, Measure measure) {
  // Each algorithm may be listed for more than one kind of arithmetic.
  constexpr int most = 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
  Candidate candidates[most]{};
  int count = 0;
  rank(most, &count, candidates);
  std::optional<Algorithm> best;
  for (const Candidate& candidate : std::span(candidates, count)) {
    size_t bytes = 0;
    if (candidate.status != CUDNN_STATUS_SUCCESS || candidate.determinism != CUDNN_DETERMINISTIC ||
        measure(candidate.algo, &bytes) != CUDNN_STATUS_SUCCESS)
      continue;
    if (bytes <= modest) return {candidate.algo, bytes};
    if (!best || bytes < best->workspace_bytes) best = Algorithm{candidate.algo, bytes};
  }
  if (!best) fail(TN_UNSUPPORTED, "cuDNN has no deterministic algorithm for this convolution");
  return *best;
}

}  // namespace

void Cudnn::load() { cudnn_api(); }

struct Convolution::Plan {
  Plan(const ConvolutionShape& shape, bool uses_tf32, cudnnHandle_t handle)
      : pass(shape.pass), x(shape.x), y(shape.y) {
    TENON_CUDNN(cudnnCreateFilterDescriptor, weights.out());
    TENON_CUDNN(cudnnSetFilterNdDescriptor, weights.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW,
                static_cast<int>(shape.weights.size()), narrowed(shape.weights).data());
    TENON_CUDNN(cudnnCreateConvolutionDescriptor, window.out());
    TENON_CUDNN(cudnnSetConvolutionNdDescriptor, window.get(), static_cast<int>(shape.pads.size()),
                narrowed(shape.pads).data(), narrowed(shape.strides).data(),
                narrowed(shape.dilations).data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    TENON_CUDNN(cudnnSetConvolutionGroupCount, window.get(), static_cast<int>(shape.groups));
    // The default is TF32 where the device has it.
    TENON_CUDNN(cudnnSetConvolutionMathType, window.get(),
                uses_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);

    const size_t operands =
        element_count(shape.x) + element_count(shape.weights) + element_count(shape.y);
    algorithm = choose_algorithm(handle, std::max<size_t>(32 << 20, 2 * operands * sizeof(float)));
  }

  Algorithm choose_algorithm(cudnnHandle_t handle, size_t modest) const {
    auto *const xs = x.get(), *const ys = y.get();
    auto* const ws = weights.get();
    auto* const conv = window.get();
    switch (pass) {
      case Pass::forward:
        return choose<cudnnConvolutionFwdAlgoPerf_t>(
            modest,
            [&](auto... list) {
              TENON_CUDNN(cudnnGetConvolutionForwardAlgorithm_v7, handle, xs, ws, conv, ys,
                          list...);
            },
            [&](auto... query) {
              return cudnn_api().cudnnGetConvolutionForwardWorkspaceSize(handle, xs, ws, conv, ys,
                                                                         query...);
            });
      case Pass::backward_data:
        return choose<cudnnConvolutionBwdDataAlgoPerf_t>(
            modest,
            [&](auto... list) {
              TENON_CUDNN(cudnnGetConvolutionBackwardDataAlgorithm_v7, handle, ws, ys, conv, xs,
                          list...);
            },
            [&](auto... query) {
              return cudnn_api().cudnnGetConvolutionBackwardDataWorkspaceSize(handle, ws, ys, conv,
                                                                              xs, query...);
            });
      default:
        return choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
            modest,
            [&](auto... list) {
              TENON_CUDNN(cudnnGetConvolutionBackwardFilterAlgorithm_v7, handle, xs, ys, conv, ws,
                          list...);
            },
            [&](auto... query) {
              return cudnn_api().cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, xs, ys,
                                                                                conv, ws, query...);
            });
    }
  }

  Pass pass;
  Activations x, y;
  Owned<cudnnFilterDescriptor_t, cudnnStatus_t> weights{cudnn_api().cudnnDestroyFilterDescriptor};
  Owned<cudnnConvolutionDescriptor_t, cudnnStatus_t> window{
      cudnn_api().cudnnDestroyConvolutionDescriptor};
  Algorithm algorithm{};
};

Convolution::Convolution(Cudnn& cudnn, const ConvolutionShape& shape) {
  const std::lock_guard lock(cudnn.mutex_);
  plan_ = std::make_shared<Plan>(shape, cudnn.uses_tf32_, handle_in(cudnn.planner_));
}

uint64_t Convolution::workspace_bytes() const { return plan_->algorithm.workspace_bytes; }

void Convolution::enqueue(const ConvolutionOperands& at, DeviceStream& stream) const {
  const Plan& plan = *plan_;
  const auto [number, bytes] = plan.algorithm;
  auto* const handle = handle_in(stream.cudnn, stream.handle);
  const float alpha = 1, beta = 0;
  switch (plan.pass) {
    case Pass::forward:
      return TENON_CUDNN(cudnnConvolutionForward, handle, &alpha, plan.x.get(), at.x,
                         plan.weights.get(), at.weights, plan.window.get(),
                         static_cast<cudnnConvolutionFwdAlgo_t>(number), at.workspace, bytes, &beta,
                         plan.y.get(), at.y);
    case Pass::backward_data:
      return TENON_CUDNN(cudnnConvolutionBackwardData, handle, &alpha, plan.weights.get(),
                         at.weights, plan.y.get(), at.y, plan.window.get(),
                         static_cast<cudnnConvolutionBwdDataAlgo_t>(number), at.workspace, bytes,
                         &beta, plan.x.get(), at.x);
    case Pass::backward_weights:
      return TENON_CUDNN(cudnnConvolutionBackwardFilter, handle, &alpha, plan.x.get(), at.x,
                         plan.y.get(), at.y, plan.window.get(),
                         static_cast<cudnnConvolutionBwdFilterAlgo_t>(number), at.workspace, bytes,
                         &beta, plan.weights.get(), at.weights);
  }
}

}  // namespace tenon::cuda
