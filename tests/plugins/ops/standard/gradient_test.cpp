// What finite differences cannot tell: the conventions at kinks, and that a gradient's graph holds
// no more than it must.
#include "ops/literals.hpp"

namespace tenon::test {
namespace {

/// Of the sum of the results, for the first input.
Tensor gradient(const Body& body, In inputs) {
  return gradients_of([&](In x) { return sum(body(x)[0]); }, inputs, {0})[0];
}

TEST(Gradients, AreSharedAtTies) {
  const Tensors inputs{list({1, 2, 3, 3}), number(2)};
  EXPECT_TRUE(holds(gradient([](In x) { return maximum(x[0], x[1]); }, inputs), {0, 0.5, 1, 1}));
  EXPECT_TRUE(holds(gradient([](In x) { return minimum(x[0], x[1]); }, inputs), {1, 0.5, 0, 0}));
  EXPECT_TRUE(holds(gradient([](In x) { return amax(x[0], {0}); }, inputs), {0, 0, 0.5, 0.5}));
}

TEST(Gradients, AreZeroAtKinks) {
  const Tensors inputs{list({0, 1, 2})};
  EXPECT_TRUE(holds(gradient([](In x) { return relu(x[0]); }, inputs), {0, 1, 1}));
  EXPECT_TRUE(holds(gradient([](In x) { return abs(x[0]); }, inputs), {0, 1, 1}));
  EXPECT_TRUE(holds(gradient([](In x) { return clamp(x[0], 0, 2); }, inputs), {0, 1, 0}));
}

TEST(Gradients, OfPowersOfZeroAreFinite) {
  EXPECT_TRUE(
      holds(gradient([](In x) { return pow(x[0], x[1]); }, {list({0, 0, 0}), list({0, 1, 2})}),
            {0, 1, 0}));
  EXPECT_TRUE(holds(gradient([](In x) { return pow(x[1], x[0]); }, {list({2}), list({0})}), {0}));
}

TEST(Gradients, StopWhereTheyAreToldTo) {
  EXPECT_TRUE(holds(gradient([](In x) { return x[0] * stop_gradient(x[0]); }, {list({3})}), {3}));
}

TEST(Gradients, PassThroughCastsBetweenFloats) {
  const Tensor dx = gradient([](In x) { return cast(x[0], DType::float64) * 3; }, {list({1})});
  EXPECT_EQ(dx.dtype(), DType::float32);
  EXPECT_TRUE(holds(dx, {3}));
}

/// The ops that give the gradients at `places`, from a gradient of the result that is an input.
std::string backward_ops(const Body& body, Tensors inputs, const std::vector<size_t>& places) {
  inputs.push_back(body(inputs)[0].to_host());
  const Body backward = [&](In x) {
    return gradients_of([&](In watched) { return body(watched)[0]; }, x, places, x.back());
  };
  return ops_of(trace(backward, inputs));
}

TEST(GradientGraphs, HoldOneProductForEachMatrix) {
  const Body linear = [](In x) { return matmul(x[0], x[1], false, true); };
  EXPECT_EQ(backward_ops(linear, {some({2, 3}), some({4, 3})}, {0, 1}), "matmul matmul");
  EXPECT_EQ(backward_ops(linear, {some({2, 3}), some({4, 3})}, {1}), "matmul");
  EXPECT_EQ(backward_ops(linear, {some({5, 2, 3}), some({4, 3})}, {1}), "reshape reshape matmul");
}

TEST(GradientGraphs, SumOnlyWhatWasBroadcast) {
  const Body plus = [](In x) { return x[0] + x[1]; };
  EXPECT_EQ(backward_ops(plus, {some({2, 3}), some({2, 3})}, {0, 1}), "");
  EXPECT_EQ(backward_ops(plus, {some({4, 2, 3}), some({3})}, {0, 1}), "sum");
}

TEST(GradientGraphs, LeaveOutWhatIsNotNeeded) {
  const Body layer = [](In x) { return conv(x[0], x[1], x[2], Window::uniform(1, 1)); };
  EXPECT_EQ(backward_ops(layer, {some({1, 2, 3}), some({4, 2, 1}), some({4})}, {1}),
            "conv_backward_weights");
}

TEST(GradientGraphs, UseTheFusedBackwardOps) {
  const Tensors operands{some({2, 3}), some({3}), some({3})};
  EXPECT_EQ(backward_ops([](In x) { return layer_norm(x[0], x[1], x[2]); }, operands, {0, 1, 2}),
            "layer_norm layer_norm_backward");
  EXPECT_EQ(backward_ops([](In x) { return batch_norm_training(x[0], x[1], x[2], 1e-5); }, operands,
                         {0, 1, 2}),
            "batch_norm_training batch_norm_backward");
  EXPECT_EQ(backward_ops([](In x) { return attention(x[0], x[0], x[0], x[1], 1); },
                         {some({3, 2}), some({3})}, {0}),
            "attention attention_backward add add");
}

}  // namespace
}  // namespace tenon::test
