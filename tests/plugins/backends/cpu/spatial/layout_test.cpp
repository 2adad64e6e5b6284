// What reads and writes channel-blocked tensors, other than convolutions and batch norms.
#include "every_machine.hpp"

namespace tenon::test {
namespace {

TEST(CpuBlockedLayout, AnyStridesConvertToItAndBack) {
  const auto expect_round_trip = [](const char* name, const Shape& shape, const Body& view) {
    expect_every_machine_agrees({name, {{shape}}, [&](In x) { return in_blocks(view(x)[0]); }});
  };
  expect_round_trip("row-major", {3, 37, 35, 33}, [](In x) { return x[0]; });
  expect_round_trip("few pixels", {300, 37, 3}, [](In x) { return x[0]; });
  expect_round_trip("channels last", {3, 35, 33, 37}, [](In x) {
    return permute(x[0], {0, 3, 1, 2});
  });
  expect_round_trip("cropped", {3, 37, 35, 33}, [](In x) { return narrow(x[0], 3, 2, 19); });
  expect_round_trip("broadcast", {3, 37, 1, 1}, [](In x) {
    return broadcast(x[0], {3, 37, 20, 19});
  });
}

TEST(CpuBlockedLayout, PoolsShareTheirWorkAmongThreads) {
  const Input input{{3, 21, 37, 34}};
  for (const Window& window : {Window::uniform(2, 3, 2, 1), Window::uniform(2, 2, 3)}) {
    expect_every_machine_agrees(
        {"max", {input}, [&](In x) { return max_pool_with_positions(x[0], window); }});
    expect_every_machine_agrees(
        {"average", {input}, [&](In x) { return avg_pool(x[0], window, false); }});
  }
}

TEST(CpuBlockedLayout, IsSummedOverAnyAxes) {
  for (const Shape& axes : {Shape{2, 3}, {0, -1, 2}, {0}, {3}, {1, 2, 3}}) {
    expect_every_machine_agrees({cat(axes), {{{3, 37, 25, 23}}}, [&](In x) {
                                   const Tensor blocked = in_blocks(x[0]);
                                   return Tensors{mean(blocked, axes, true), sum(blocked, axes)};
                                 }});
  }
}

// The convolution would spread any padding that was not left at 0.
TEST(CpuBlockedLayout, IsJoinedCutPaddedGatheredAndPermuted) {
  const std::pair<const char*, Tensor (*)(const Tensor&)> moves[] = {
      {"whole blocks joined",
       [](const Tensor& x) {
         return concat({narrow(x, 1, 16, 16), x}, 1);
       }},
      {"parts of blocks joined",
       [](const Tensor& x) {
         return concat({x, x}, 1);
       }},
      {"lines joined",
       [](const Tensor& x) {
         return concat({x, narrow(x, -2, 1, 3), x}, -2);
       }},
      {"the last channels", [](const Tensor& x) { return narrow(x, 1, 16, 21); }},
      {"the first channels", [](const Tensor& x) { return narrow(x, 1, 0, 21); }},
      {"padded with 0",
       [](const Tensor& x) {
         return pad(x, {1, 0, 2, 0}, {0, 0, 1, 3}, {0, 0, 0, 1}, 0);
       }},
      {"padded with 2",
       [](const Tensor& x) {
         return pad(x, {0, 0, 2, 0}, {0, 0, 1, 3}, {0, 0, 0, 0}, 2);
       }},
      {"gathered",
       [](const Tensor& x) {
         return gather(x, Tensor::from(x.runtime(), {5}, Shape{0, 0, -1, 4, 2}), -1);
       }},
      {"permuted",
       [](const Tensor& x) {
         return permute(x, {0, 2, -1, 1});
       }},
  };
  for (const auto& [name, move] : moves) {
    expect_every_machine_agrees(
        {name, {{{2, 37, 6, 5}}}, [move = move](In x) {
           const Tensor y = move(in_blocks(x[0]));
           const Tensor ones = full(y.runtime(), y.dtype(), {3, y.dim(1), 1, 1}, 1);
           return Tensors{conv(y, ones, {}, Window::uniform(2, 1)), y};
         }});
  }
}

TEST(CpuBlockedLayout, ActivationsAndGradientsMayServeAsWeights) {
  const Window window = Window::uniform(2, 3, 2, 1);
  for (const int64_t channels : {3, 20}) {
    expect_every_machine_agrees({cat(channels, " channels"),
                                 {{{2, channels, 6, 6}}, {{18, channels, 3, 3}, -0.2, 0.2}},
                                 [&](In x) {
                                   const Tensor y = conv(x[0], in_blocks(x[1]), {}, window);
                                   const Tensor weights = conv_backward_weights(y, x[0], window, 1);
                                   return conv_backward_data(y, weights, x[0].shape(), window, 1);
                                 }});
  }
}

}  // namespace
}  // namespace tenon::test
