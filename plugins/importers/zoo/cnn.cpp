// Stages of convolution, batch norm, ReLU and pooling; then two fully connected layers.
#include "models.hpp"
#include "nn/conv.hpp"
#include "nn/linear.hpp"
#include "nn/norms.hpp"

namespace tenon::zoo {

Graph cnn(const nn::Scope& root, const Request& request) {
  const Task task = image_task(request, {1, 28, 28}, 10);
  const Shape channels = request.extents("channels").value_or(Shape{32, 64});
  const int64_t hidden = request.count("hidden").value_or(128);
  return trace(root.runtime(), task, [&](const Tensor& images) {
    Tensor x = channels_first(images);
    int number = 0;
    for (const int64_t width : channels) {
      require(x.dim(2) >= 2 && x.dim(3) >= 2, "images of ", task.input_shape,
              " are too small to be halved by each of its ", channels.size(), " stages");
      x = nn::Conv(root / cat("conv", ++number), x.dim(1), width, Window::uniform(2, 3, 1, 1),
                   {.bias = false})(x);
      x = nn::BatchNorm(root / cat("bn", number), width)(x);
      x = max_pool(relu(x), Window::uniform(2, 2, 2));
    }
    x = reshape(x, {element_count(x.extents().subspan(1))}, 1);
    x = relu(nn::Linear(root / "fc1", x.dim(1), hidden)(x));
    return nn::Linear(root / "fc2", hidden, task.output_count())(x);
  });
}

}  // namespace tenon::zoo
