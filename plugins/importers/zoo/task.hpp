// What a model takes and gives, and the tracing of it.
#pragma once

#include <tenon/nn/module.hpp>

#include "request.hpp"

namespace tenon::zoo {

/// Shapes are of one row.
struct Task {
  std::string input_name;
  DType input_dtype;
  Shape input_shape;
  std::string output_name{};
  Shape output_shape{};

  int64_t output_count() const { return element_count(output_shape); }
};

/// Classification or regression on float32 rows: by the keys `input`, `classes` and `outputs`, or
/// else by the data, or else as given.
Task prediction_task(const Request& request, const Shape& usual_input, int64_t usual_classes);
/// The same for images. Those of two axes get a channel axis.
Task image_task(const Request& request, const Shape& usual_input, int64_t usual_classes);

/// One such image as [channels, height, width].
Shape image_shape(const Task& task);
/// A batch of such images as [batch, channels, height, width], which they may be already.
Tensor channels_first(const Tensor& images);

/// The graph of `model`, with an open batch axis. Its result is given the task's shape.
Graph trace(const Task& task, nn::Module&& model);

}  // namespace tenon::zoo
