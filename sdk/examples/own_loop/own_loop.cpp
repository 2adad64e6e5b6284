// A model and its training loop, which tell three spirals apart: own_loop [MODEL.onnx]
#include <iostream>
#include <tenon/tenon.hpp>

using namespace tenon;

struct Net : nn::Module {
  nn::Linear& first = add_module<nn::Linear>("first", 2, 64);
  nn::BatchNorm& norm = add_module<nn::BatchNorm>("norm", 64);
  nn::Linear& second = add_module<nn::Linear>("second", 64, 64);
  nn::Linear& head = add_module<nn::Linear>("head", 64, 3);

  Tensor forward(const Tensor& x) override { return head(relu(second(relu(norm(first(x)))))); }
};

struct Batch {
  Tensor points, labels;
};

Batch spirals(int64_t count) {
  const Tensor labels = randint(0, 3, {count});
  const Tensor radius = 0.1 + rand({count});
  const Tensor angle = 5 * radius + 2.094 * labels.to(DType::float32) + 0.15 * randn({count});
  return {stack({radius * cos(angle), radius * sin(angle)}, 1), labels};
}

int main(int argc, char** argv) try {
  manual_seed(1);
  Net net;
  optim::AdamW optimizer(net.parameters(), {.lr = 0.01});

  const auto step = [&](const Tensor& points, const Tensor& labels) {
    const GradientCollector collector;  // records, and trains, until the end of the scope
    Tensor loss = cross_entropy(net(points), labels);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    return loss;
  };
  // The same function as one graph: forward, backward and update.
  auto compiled_step = compile(step);

  for (int iteration = 0; iteration < 300; ++iteration) {
    const auto [points, labels] = spirals(64);
    const Tensor loss = iteration < 50 ? step(points, labels) : compiled_step(points, labels);
    if (iteration % 50 == 0) std::cout << "loss " << loss.item() << '\n';
  }

  const auto [points, labels] = spirals(1000);
  const Tensor logits = net(points);
  std::cout << softmax(logits[Slice(0, 3)]) << '\n'
            << "accuracy " << (logits.argmax(1) == labels).to(DType::float32).mean().item() << '\n';
  if (argc > 1) save_model(trace_model(net, points), argv[1]);
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
