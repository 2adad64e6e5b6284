// Fully connected layers with ReLU between them.
#include "models.hpp"
#include "nn/linear.hpp"

namespace tenon::zoo {

Graph mlp(const nn::Scope& root, const Request& request) {
  const Task task = prediction_task(request, {784}, 10);
  const Shape hidden = request.extents("hidden").value_or(Shape{256, 128});
  const double rate = request.rate("dropout");
  return trace(root.runtime(), task, [&](Tensor x) {
    if (x.rank() != 2) x = reshape(x, {element_count(task.input_shape)}, 1);
    int number = 0;
    for (const int64_t width : hidden) {
      x = relu(nn::Linear(root / cat("fc", ++number), x.dim(1), width)(x));
      if (rate > 0) x = dropout(x, rate);
    }
    return nn::Linear(root / cat("fc", ++number), x.dim(1), task.output_count())(x);
  });
}

}  // namespace tenon::zoo
