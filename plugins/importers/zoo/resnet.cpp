// Residual networks (He et al., 2015), with torchvision's layers, names and initialisation.
#include "models.hpp"
#include "nn/conv.hpp"
#include "nn/linear.hpp"
#include "nn/norms.hpp"

namespace tenon::zoo {
namespace {

struct Filter {
  int64_t channels;
  int64_t kernel;
  int64_t stride = 1;
};

Tensor normalized_conv(const nn::Scope& conv, const nn::Scope& norm, const Filter& filter,
                       const Tensor& x) {
  const auto fan_out = static_cast<double>(filter.channels * filter.kernel * filter.kernel);
  const nn::Conv layer(
      conv, x.dim(1), filter.channels,
      Window::uniform(2, filter.kernel, filter.stride, filter.kernel / 2),
      {.bias = false, .weight_start = nn::Distribution::normal(std::sqrt(2 / fan_out))});
  return nn::BatchNorm(norm, filter.channels)(layer(x));
}

/// The filters along a block's main path.
using BlockPlan = std::vector<Filter> (*)(int64_t width, int64_t stride);

std::vector<Filter> basic(int64_t width, int64_t stride) {
  return {{width, 3, stride}, {width, 3}};
}

std::vector<Filter> bottleneck(int64_t width, int64_t stride) {
  return {{width, 1}, {width, 3, stride}, {4 * width, 1}};
}

Tensor block(const nn::Scope& scope, BlockPlan plan, int64_t width, int64_t stride,
             const Tensor& x) {
  const ModeScope named = scope.enter();
  Tensor y = x;
  int number = 0;
  for (const Filter& filter : plan(width, stride)) {
    if (++number > 1) y = relu(y);
    y = normalized_conv(scope / cat("conv", number), scope / cat("bn", number), filter, y);
  }
  if (stride == 1 && y.dim(1) == x.dim(1)) return relu(y + x);
  const nn::Scope shortcut = scope / "downsample";
  return relu(y + normalized_conv(shortcut / "0", shortcut / "1", {y.dim(1), 1, stride}, x));
}

Graph resnet(const nn::Scope& root, const Request& request, BlockPlan plan,
             const Shape& block_counts) {
  const Task task = image_task(request, {3, 224, 224}, 1000);
  const int64_t width = request.count("width").value_or(64);
  return trace(root.runtime(), task, [&](const Tensor& images) {
    Tensor x = normalized_conv(root / "conv1", root / "bn1", {width, 7, 2}, channels_first(images));
    x = max_pool(relu(x), Window::uniform(2, 3, 2, 1));
    for (size_t stage = 0; stage < block_counts.size(); ++stage) {
      for (int64_t index = 0; index < block_counts[stage]; ++index) {
        const int64_t stride = stage > 0 && index == 0 ? 2 : 1;
        x = block(root / cat("layer", stage + 1) / cat(index), plan, width << stage, stride, x);
      }
    }
    return nn::Linear(root / "fc", x.dim(1), task.output_count())(mean(x, {2, 3}));
  });
}

}  // namespace

Graph resnet18(const nn::Scope& root, const Request& request) {
  return resnet(root, request, basic, {2, 2, 2, 2});
}

Graph resnet50(const nn::Scope& root, const Request& request) {
  return resnet(root, request, bottleneck, {3, 4, 6, 3});
}

}  // namespace tenon::zoo
