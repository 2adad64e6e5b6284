// Fully connected layers with ReLU between them.
#include <tenon/nn.hpp>

#include "models.hpp"

namespace tenon::zoo {
namespace {

class Mlp : public nn::Module {
 public:
  /// `widths` runs from the input's to the output's.
  Mlp(uint64_t seed, const Shape& widths, double rate) : Module(seed), dropout_(rate) {
    for (size_t next = 1; next < widths.size(); ++next)
      layers_.push_back(&add_module<nn::Linear>(cat("fc", next), widths[next - 1], widths[next]));
  }

  Tensor forward(const Tensor& rows) override {
    Tensor x = rows.rank() == 2 ? rows : reshape(rows, {-1}, 1);
    for (nn::Linear* layer : layers_) {
      x = (*layer)(x);
      if (layer != layers_.back()) x = dropout_(relu(x));
    }
    return x;
  }

 private:
  std::vector<nn::Linear*> layers_;
  nn::Dropout dropout_;
};

}  // namespace

Graph mlp(uint64_t seed, const Request& request) {
  const Task task = prediction_task(request, {784}, 10);
  Shape widths = request.extents("hidden").value_or(Shape{256, 128});
  widths.insert(widths.begin(), element_count(task.input_shape));
  widths.push_back(task.output_count());
  return trace(task, Mlp(seed, widths, request.rate("dropout")));
}

}  // namespace tenon::zoo
