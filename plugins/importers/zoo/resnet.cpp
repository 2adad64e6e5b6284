// Residual networks (He et al., 2015), with torchvision's layers, names and initialisation.
#include <tenon/nn.hpp>

#include "models.hpp"

namespace tenon::zoo {
namespace {

struct Filter {
  int64_t channels;
  int64_t kernel;
  int64_t stride = 1;

  nn::ConvOptions options() const {
    const auto fan_out = static_cast<double>(channels * kernel * kernel);
    return {.stride = stride,
            .padding = kernel / 2,
            .bias = false,
            .weight_start = nn::Distribution::normal(std::sqrt(2 / fan_out))};
  }
};

/// The filters along a block's main path.
using BlockPlan = std::vector<Filter> (*)(int64_t width, int64_t stride);

std::vector<Filter> basic(int64_t width, int64_t stride) {
  return {{width, 3, stride}, {width, 3}};
}

std::vector<Filter> bottleneck(int64_t width, int64_t stride) {
  return {{width, 1}, {width, 3, stride}, {4 * width, 1}};
}

/// A module whose convolutions, conv1 and on, are each followed by a batch norm, bn1 and on.
class Convolutional : public nn::Module {
 protected:
  using Module::Module;

  void add_filter(int64_t inputs, const Filter& filter) {
    const size_t number = path_.size() + 1;
    path_.push_back({add_module<nn::Conv2d>(cat("conv", number), inputs, filter.channels,
                                            filter.kernel, filter.options()),
                     add_module<nn::BatchNorm>(cat("bn", number), filter.channels)});
  }

  /// With ReLU between the filters.
  Tensor filtered(Tensor x) const {
    for (const Pair& pair : path_) x = pair.norm(pair.conv(&pair == path_.data() ? x : relu(x)));
    return x;
  }

 private:
  struct Pair {
    nn::Conv2d& conv;
    nn::BatchNorm& norm;
  };

  std::vector<Pair> path_;
};

class Block : public Convolutional {
 public:
  Block(int64_t inputs, const std::vector<Filter>& filters, int64_t stride) {
    int64_t channels = inputs;
    for (const Filter& filter : filters)
      add_filter(std::exchange(channels, filter.channels), filter);
    if (stride == 1 && channels == inputs) return;
    shortcut_.append<nn::Conv2d>(inputs, channels, 1, Filter{channels, 1, stride}.options())
        .append<nn::BatchNorm>(channels);
  }

  Tensor forward(const Tensor& x) override {
    const Tensor y = filtered(x);
    return relu(y + shortcut_(x));
  }

 private:
  nn::Sequential& shortcut_ = add_module<nn::Sequential>("downsample");
};

class ResNet : public Convolutional {
 public:
  ResNet(uint64_t seed, const Task& task, int64_t width, BlockPlan plan, const Shape& block_counts)
      : Convolutional(seed) {
    add_filter(image_shape(task)[0], {width, 7, 2});
    int64_t channels = width;
    for (size_t stage = 0; stage < block_counts.size(); ++stage) {
      auto& blocks = *stages_.emplace_back(&add_module<nn::Sequential>(cat("layer", stage + 1)));
      for (int64_t index = 0; index < block_counts[stage]; ++index) {
        const int64_t stride = stage > 0 && index == 0 ? 2 : 1;
        const std::vector<Filter> filters = plan(width << stage, stride);
        blocks.append<Block>(std::exchange(channels, filters.back().channels), filters, stride);
      }
    }
    head_ = &add_module<nn::Linear>("fc", channels, task.output_count());
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = max_pool2d(relu(filtered(channels_first(images))), 3, 2, 1);
    for (nn::Sequential* stage : stages_) x = (*stage)(x);
    return (*head_)(x.mean({2, 3}));
  }

 private:
  std::vector<nn::Sequential*> stages_;
  nn::Linear* head_;
};

Graph resnet(uint64_t seed, const Request& request, BlockPlan plan, const Shape& block_counts) {
  const Task task = image_task(request, {3, 224, 224}, 1000);
  return trace(task, ResNet(seed, task, request.count("width").value_or(64), plan, block_counts));
}

}  // namespace

Graph resnet18(uint64_t seed, const Request& request) {
  return resnet(seed, request, basic, {2, 2, 2, 2});
}

Graph resnet50(uint64_t seed, const Request& request) {
  return resnet(seed, request, bottleneck, {3, 4, 6, 3});
}

}  // namespace tenon::zoo
