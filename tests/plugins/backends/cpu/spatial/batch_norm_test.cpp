#include "every_machine.hpp"

namespace tenon::test {
namespace {

// Fewer blocks than threads, some left over, and images of one pixel.
const Shape shapes[] = {{5, 3, 41, 40}, {3, 150, 17, 16}, {900, 70}};

Tensor normalized(const Tensor& x, In operands) {
  return batch_norm_training(x, operands[1], operands[2], 1e-5)[0];
}

// The body takes x, a scale, a bias and another tensor like x.
void expect_agreement(const char* name, const Body& body) {
  for (const Shape& shape : shapes) {
    expect_every_machine_agrees({.name = cat(name, ' ', shape),
                                 .inputs = {{shape, 1, 5}, {{shape[1]}}, {{shape[1]}}, {shape}},
                                 .body = body,
                                 .tolerance = 4});
  }
}

TEST(CpuBatchNorm, GivesItsStatistics) {
  expect_agreement("alone", [](In x) { return batch_norm_training(x[0], x[1], x[2], 1e-5); });
}

TEST(CpuBatchNorm, AnActivationMayFollow) {
  expect_agreement("relu", [](In x) { return relu(normalized(x[0], x)); });
  expect_agreement("clamp", [](In x) { return clamp(normalized(x[0], x), 0.25, 1.5); });
}

TEST(CpuBatchNorm, ItsStatisticsMayBeReadBeforeItsResidualIsAdded) {
  expect_agreement("statistics", [](In x) {
    const Tensors norm = batch_norm_training(x[0], x[1], x[2], 1e-5);
    const Tensor running = norm[1] * 0.1 + norm[2];
    return Tensors{relu(norm[0] + x[3]), running};
  });
}

TEST(CpuBatchNorm, ItsResidualMayDependOnItsStatistics) {
  expect_agreement("cycle", [](In x) {
    const Tensors norm = batch_norm_training(x[0], x[1], x[2], 1e-5);
    return norm[0] + x[3] * stop_gradient(mean(norm[1]));
  });
}

TEST(CpuBatchNorm, ResidualBlocksAgreeInBothPasses) {
  expect_agreement("with activations", [](In x) {
    const Tensor first = relu(normalized(x[0], x) + normalized(x[3], x));
    return relu(normalized(first * x[3], x) + first);
  });
  expect_agreement("without", [](In x) {
    const Tensor first = normalized(x[0], x) + x[3];
    return normalized(first * x[3], x) + first;
  });
}

TEST(CpuBatchNorm, InferenceTakesAResidualAndAnActivation) {
  expect_agreement("inference", [](In x) {
    const Tensor stored = stop_gradient(abs(x[1]) + 1);
    return relu(batch_norm_inference(x[0], x[1], x[2], stored, stored, 1e-5) + x[3]);
  });
}

TEST(CpuBatchNorm, TheVarianceSurvivesALargeMeanAndAnOutlier) {
  std::vector<double> values(2 * 300 * 300);
  for (size_t index = 0; index < values.size(); ++index) values[index] = index % 2 ? 4097 : 4095;
  values[0] = 4096 + 599;
  const auto count = static_cast<double>(values.size());
  const double variance = (count - 1 + 599 * 599) / count - 600 * 600 / (count * count);

  const Tensors inputs{Tensor::from(runtime_on("cpu"), {2, 1, 300, 300}, values, DType::float32),
                       Tensor::filled(runtime_on("cpu"), DType::float32, {1}, 1)};
  const Session session(
      trace([](In x) { return batch_norm_training(x[0], x[1], x[1], 0); }, inputs));
  EXPECT_NEAR(run(session, inputs)[2].item(), variance, 1e-4 * variance);
}

}  // namespace
}  // namespace tenon::test
