// The time to plan a training step of ResNet-50 at batch 32, and of the same with ten times the
// blocks: from the model's graph to the arena's offsets.
#include <benchmark/benchmark.h>

#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>
#include <tenon/trainer.hpp>

#include "support/memory_table.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

/// Takes no memory, since it is never trained.
Tensor weight(RuntimeRef runtime, const Shape& shape) {
  const Tensor one = Tensor::filled(runtime, DType::float32, {}, 1);
  return Tensor::variable(
      "", Tensor::view(one.buffer(), 0, DType::float32, shape, Shape(shape.size(), 0)));
}

Tensor conv_norm(const Tensor& x, int64_t channels, int64_t kernel, int64_t stride = 1) {
  const auto each = [&] { return weight(x.runtime(), {channels}); };
  const Tensor y = conv(x, weight(x.runtime(), {channels, x.dim(1), kernel, kernel}), {},
                        Window::uniform(2, kernel, stride, kernel / 2));
  return batch_norm(y, each(), each(), each(), each());
}

Graph resnet(const Tensor& images, int64_t depth) {
  Trace trace(images.runtime());
  Tensor x =
      max_pool(relu(conv_norm(trace.input("x", images), 64, 7, 2)), Window::uniform(2, 3, 2, 1));
  int64_t width = 64;
  for (const int64_t blocks : {3, 4, 6, 3}) {
    for (int64_t block = 0; block < depth * blocks; ++block) {
      const int64_t stride = block == 0 && width > 64 ? 2 : 1;
      const Tensor inner =
          conv_norm(relu(conv_norm(relu(conv_norm(x, width, 1)), width, 3, stride)), 4 * width, 1);
      x = relu(inner + (block == 0 ? conv_norm(x, 4 * width, 1, stride) : x));
    }
    width *= 2;
  }
  trace.output("logits", matmul(mean(x, {2, 3}), weight(x.runtime(), {x.dim(1), 1000})));
  return trace.finish();
}

/// Arguments: the depth, as a multiple of ResNet-50's; the budget in MiB, with 0 for none. One that
/// is too small has the planner search for the minimum.
void planning(benchmark::State& state) {
  const Runtime runtime = make_runtime();
  if (state.range(1)) runtime.set_option("memory_budget", cat(state.range(1), 'M'));
  const Tensor images = Tensor::filled(runtime, DType::float32, {32, 3, 224, 224}, 0);
  const Dataset data = dataset_of(
      runtime, Dict::of("x", images, "labels", Tensor::filled(runtime, DType::int64, {32}, 0)));
  const Graph model = resnet(images, state.range(0));
  Dict report;
  while (state.KeepRunning())
    report = Trainer(model, Dict::of("optimizer", "sgd", "momentum", 0.9)).plan(data);
  state.counters["MiB"] = report.at<double>("memory_bytes") / (1 << 20);
  state.counters["recomputed"] = report.at<double>("recomputed_ops");
}

BENCHMARK(planning)
    ->Unit(benchmark::kMillisecond)
    ->Iterations(1)
    ->UseRealTime()
    ->ArgsProduct({{1}, {0, 1000, 100}})
    ->ArgsProduct({{10}, {0, 10000, 5000, 100}});

}  // namespace
}  // namespace tenon::test
