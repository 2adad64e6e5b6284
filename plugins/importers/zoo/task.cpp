#include "task.hpp"

#include <tenon/ops.hpp>
#include <tenon/trace.hpp>

namespace tenon::zoo {
namespace {

/// Grey, colour, and either with alpha.
constexpr int64_t most_image_channels = 4;

bool has_channels_last(ShapeView image) {
  return image[2] <= most_image_channels && image[0] > most_image_channels;
}

void choose_output(const Request& request, int64_t usual_classes, Task& task) {
  const Dict& sizes = request.sizes();
  const std::optional<int64_t> classes = request.count("classes");
  const std::optional<Shape> outputs = request.extents("outputs");
  require(!classes || !outputs, "give classes or outputs, not both");
  if (outputs || (!classes && !sizes.has("classes") && sizes.has("target_shape"))) {
    task.output_name = "y";
    task.output_shape = outputs ? *outputs : sizes.at<Shape>("target_shape");
    return;
  }
  task.output_name = "logits";
  task.output_shape = sizes.at("target_shape", Shape{});
  std::erase(task.output_shape, 1);  // a column of labels is a label for each row
  task.output_shape.push_back(
      classes.value_or(std::max<int64_t>(sizes.at("classes", usual_classes), 2)));
}

}  // namespace

Task prediction_task(const Request& request, const Shape& usual_input, int64_t usual_classes) {
  Task task{.input_name = "x",
            .input_dtype = DType::float32,
            .input_shape =
                request.extents("input").value_or(request.sizes().at("input_shape", usual_input))};
  choose_output(request, usual_classes, task);
  require(element_count(task.input_shape) > 0 && task.output_count() > 0, "the data's rows, of ",
          task.input_shape, " to ", task.output_shape, ", are empty");
  return task;
}

Task image_task(const Request& request, const Shape& usual_input, int64_t usual_classes) {
  Task task = prediction_task(request, usual_input, usual_classes);
  Shape& shape = task.input_shape;
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  require(shape.size() == 3,
          "it takes images, [height,width] or [channels,height,width], but a row is ", shape,
          "; zoo:mlp takes any shape");
  return task;
}

Shape image_shape(const Task& task) {
  const Shape& shape = task.input_shape;
  return has_channels_last(shape) ? Shape{shape[2], shape[0], shape[1]} : shape;
}

Tensor channels_first(const Tensor& images) {
  return has_channels_last(images.extents().subspan(1)) ? permute(images, {0, 3, 1, 2}) : images;
}

Graph trace(const Task& task, nn::Module&& model) {
  const RuntimeRef runtime = current_runtime();
  Shape batch = task.input_shape;
  batch.insert(batch.begin(), 2);  // any extent but 1, which would broadcast
  Trace trace(runtime);
  Tensor y = model(trace.input(task.input_name,
                               Tensor::placeholder(runtime, task.input_dtype, batch), {"batch"}));
  if (!same(y.extents().subspan(1), task.output_shape)) y = reshape(y, task.output_shape, 1);
  trace.output(task.output_name, y, {"batch"});
  return trace.finish();
}

}  // namespace tenon::zoo
