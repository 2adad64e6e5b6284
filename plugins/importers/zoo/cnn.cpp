// Stages of convolution, batch norm, ReLU and pooling; then two fully connected layers.
#include <tenon/nn.hpp>

#include "models.hpp"

namespace tenon::zoo {
namespace {

class Cnn : public nn::Module {
 public:
  Cnn(uint64_t seed, const Task& task, const Shape& channels, int64_t hidden) : Module(seed) {
    Shape image = image_shape(task);
    for (const int64_t width : channels) {
      require(image[1] >= 2 && image[2] >= 2, "images of ", task.input_shape,
              " are too small to be halved by each of its ", channels.size(), " stages");
      const size_t number = stages_.size() + 1;
      stages_.push_back({add_module<nn::Conv2d>(cat("conv", number), image[0], width, 3,
                                                nn::ConvOptions{.padding = 1, .bias = false}),
                         add_module<nn::BatchNorm>(cat("bn", number), width)});
      image = {width, image[1] / 2, image[2] / 2};
    }
    hidden_ = &add_module<nn::Linear>("fc1", element_count(image), hidden);
    head_ = &add_module<nn::Linear>("fc2", hidden, task.output_count());
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = channels_first(images);
    for (const Stage& stage : stages_) x = max_pool2d(relu(stage.norm(stage.conv(x))), 2);
    return (*head_)(relu((*hidden_)(x.flatten(1))));
  }

 private:
  struct Stage {
    nn::Conv2d& conv;
    nn::BatchNorm& norm;
  };

  std::vector<Stage> stages_;
  nn::Linear* hidden_;
  nn::Linear* head_;
};

}  // namespace

Graph cnn(uint64_t seed, const Request& request) {
  const Task task = image_task(request, {1, 28, 28}, 10);
  return trace(task, Cnn(seed, task, request.extents("channels").value_or(Shape{32, 64}),
                         request.count("hidden").value_or(128)));
}

}  // namespace tenon::zoo
