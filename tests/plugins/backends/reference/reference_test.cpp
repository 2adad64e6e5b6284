// Everything else is held against `reference`, so it is held against values worked out on paper.
#include <cmath>
#include <numbers>

#include "common/philox.hpp"
#include "ops/literals.hpp"
#include "support/failure.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

constexpr DType int8 = DType::int8;
constexpr DType int64 = DType::int64;

TEST(Reference, ComputesFunctionsOfOneElement) {
  EXPECT_TRUE(holds(neg(list({1, -2})), {-1, 2}));
  EXPECT_TRUE(holds(abs(list({1, -2})), {1, 2}));
  EXPECT_TRUE(holds(sign(list({3, -2, 0, nan})), {1, -1, 0, nan}));
  EXPECT_TRUE(holds(exp(list({0, 1, -inf})), {1, std::numbers::e, 0}));
  EXPECT_TRUE(holds(log(list({2, 0, -1})), {std::numbers::ln2, -inf, nan}));
  EXPECT_EQ(log1p(number(1e-20, DType::float64)).item(), 1e-20);
  EXPECT_TRUE(holds(sqrt(list({9, -1})), {3, nan}));
  EXPECT_TRUE(holds(sin(list({std::numbers::pi / 6})), {0.5}));
  EXPECT_TRUE(holds(cos(list({std::numbers::pi / 3})), {0.5}));
  EXPECT_TRUE(holds(tanh(list({std::numbers::ln2, -inf})), {0.6, -1}));
  EXPECT_TRUE(holds(erf(list({1})), {0.8427008}));
  EXPECT_TRUE(holds(floor(list({1.9, -1.1})), {1, -2}));
  EXPECT_TRUE(holds(round(list({0.5, 1.5, 2.5, -2.5, 2.6})), {0, 2, 2, -2, 3}));
}

TEST(Reference, BroadcastsOperands) {
  const Tensor column = tensor({2, 1}, {6, -7});
  const Tensor row = list({2, 4});
  EXPECT_TRUE(holds(column + row, {2, 2}, {8, 10, -5, -3}));
  EXPECT_TRUE(holds(column - row, {2, 2}, {4, 2, -9, -11}));
  EXPECT_TRUE(holds(column * row, {2, 2}, {12, 24, -14, -28}));
  EXPECT_TRUE(holds(column / row, {2, 2}, {3, 1.5, -3.5, -1.75}));
  EXPECT_TRUE(holds(fmod(column, row), {2, 2}, {0, 2, -1, -3}));
  EXPECT_TRUE(holds(pow(column, row), {2, 2}, {36, 1296, 49, 2401}));
  EXPECT_TRUE(holds(where(less(column, row), column, row), {2, 2}, {2, 4, -7, -7}));
}

TEST(Reference, ComparesWithRegardToNaN) {
  const Tensor a = list({1, 2, 3, nan, 0});
  const Tensor b = list({2, 2, 2, 0, nan});
  EXPECT_TRUE(holds(maximum(a, b), {2, 2, 3, nan, nan}));
  EXPECT_TRUE(holds(minimum(a, b), {1, 2, 2, nan, nan}));
  EXPECT_TRUE(holds(equal(a, b), {0, 1, 0, 0, 0}));
  EXPECT_TRUE(holds(less(a, b), {1, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(less_equal(a, b), {1, 1, 0, 0, 0}));
  EXPECT_TRUE(holds(is_nan(a), {0, 0, 0, 1, 0}));
}

TEST(Reference, DoesLogic) {
  const Tensor a = list({0, 0, 1, 1}, DType::boolean);
  const Tensor b = list({0, 1, 0, 1}, DType::boolean);
  EXPECT_TRUE(holds(logical_and(a, b), {0, 0, 0, 1}));
  EXPECT_TRUE(holds(logical_or(a, b), {0, 1, 1, 1}));
  EXPECT_TRUE(holds(logical_not(a), {1, 1, 0, 0}));
}

TEST(Reference, WrapsIntegersAndNeverTraps) {
  EXPECT_TRUE(holds(list({127, -128}, int8) + list({1, -1}, int8), {-128, 127}));
  EXPECT_TRUE(holds(list({3}, DType::uint8) - 5, {254}));
  EXPECT_TRUE(holds(abs(list({-128, -5}, int8)), {-128, 5}));
  EXPECT_TRUE(holds(list({-7, 7, 5}, int8) / list({2, -2, 0}, int8), {-3, -3, 0}));
  EXPECT_TRUE(holds(fmod(list({-7, 7, 5}, int8), list({2, -2, 0}, int8)), {-1, 1, 5}));
  EXPECT_TRUE(holds(pow(list({3, 3, 2, -1, 0, 0}, int8), list({4, 5, -1, -3, 0, -1}, int8)),
                    {81, -13, 0, -1, 1, 0}));
  const Tensor least = list({-0x1p63}, int64);
  EXPECT_TRUE(holds(least / -1, {-0x1p63}));
  EXPECT_TRUE(holds(fmod(least, number(-1, int64)), {0}));
  EXPECT_TRUE(holds(least * 2, {0}));
}

TEST(Reference, KeepsEveryBitOfLongIntegers) {
  EXPECT_EQ((number(0x1p62, int64) + 1).item<int64_t>(), (int64_t{1} << 62) + 1);
  const Tensor greatest = number(0, DType::uint64) - 1;
  EXPECT_EQ((greatest / 2).item<uint64_t>(), (uint64_t{1} << 63) - 1);
  EXPECT_TRUE(less(number(1, DType::uint64), greatest).item<bool>());
}

TEST(Reference, CastsAsDefined) {
  EXPECT_TRUE(holds(cast(list({1.9, -1.9, 300, -inf, nan}), int8), {1, -1, 127, -128, 0}));
  EXPECT_TRUE(holds(cast(list({300, -1}, int64), DType::uint8), {44, 255}));
  EXPECT_TRUE(holds(cast(list({0, 0.25, nan}), DType::boolean), {0, 1, 1}));
  EXPECT_TRUE(holds(cast(list({256}, int64), DType::boolean), {1}));
  EXPECT_EQ(cast(number(2049), DType::float16).item(), 2048);
}

TEST(Reference, RoundsASumOnlyOnce) {
  EXPECT_EQ(sum(list({0x1p24, 1, 1})).item(), 0x1p24 + 2);
  EXPECT_EQ(sum(full(runtime_on(), DType::float16, {4096}, 1)).item(), 4096);
}

TEST(Reference, ReducesAlongAxes) {
  const Tensor x = tensor({2, 3}, {1, 5, 2, 4, 3, 4});
  EXPECT_TRUE(holds(sum(x, {0}), {5, 8, 6}));
  EXPECT_TRUE(holds(prod(x, {-1}, true), {2, 1}, {10, 48}));
  EXPECT_TRUE(holds(amax(x, {0, 1}), {}, {5}));
  EXPECT_TRUE(holds(amin(x, {1}), {1, 3}));
  EXPECT_TRUE(holds(argmax(x, 1), {1, 0}));
  EXPECT_TRUE(holds(argmax(x, 0), {1, 0, 1}));
  EXPECT_TRUE(holds(cumsum(x, 1), {2, 3}, {1, 6, 8, 4, 7, 11}));
  EXPECT_TRUE(holds(cumsum(x, 0, true), {2, 3}, {5, 8, 6, 4, 3, 4}));
  EXPECT_TRUE(holds(amax(list({1, nan, 2}), {0}), {}, {nan}));
  EXPECT_EQ(argmax(list({1, nan, inf, nan}), 0).item(), 1);
}

TEST(Reference, ReducesNothingToTheIdentity) {
  EXPECT_EQ(sum(list({})).item(), 0);
  EXPECT_EQ(prod(list({}), {0}).item(), 1);
  EXPECT_EQ(amax(list({}), {0}).item(), -inf);
  EXPECT_EQ(amax(list({}, int8), {0}).item(), -128);
  EXPECT_EQ(amin(list({}, int8), {0}).item(), 127);
  EXPECT_EQ(amax(list({}, DType::boolean), {0}).item(), 0);
  EXPECT_EQ(amin(list({}, DType::boolean), {0}).item(), 1);
}

TEST(Reference, MultipliesMatrices) {
  const Tensor a = tensor({2, 2}, {1, 2, 3, 4});
  const Tensor b = tensor({2, 2}, {5, 6, 7, 8});
  EXPECT_TRUE(holds(matmul(a, b), {2, 2}, {19, 22, 43, 50}));
  EXPECT_TRUE(holds(matmul(a, b, true, false), {2, 2}, {26, 30, 38, 44}));
  EXPECT_TRUE(holds(matmul(a, b, false, true), {2, 2}, {17, 23, 39, 53}));
  EXPECT_TRUE(holds(matmul(tensor({2, 1, 1, 2}, {1, 2, 3, 4}), tensor({2, 2, 1}, {5, 6, 7, 8})),
                    {2, 2, 1, 1}, {17, 23, 39, 53}));
  EXPECT_TRUE(holds(matmul(some({1, 0}), some({0, 2})), {1, 2}, {0, 0}));
}

TEST(Reference, RearrangesElements) {
  const Tensor x = tensor({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(holds(reshape(transpose(x), {-1}), {1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(holds(broadcast(tensor({2, 1}, {1, 2}), {2, 2}), {2, 2}, {1, 1, 2, 2}));
  EXPECT_TRUE(holds(slice(x, {1}, {0}, {2}, {2}), {2, 2}, {1, 3, 4, 6}));
  EXPECT_TRUE(holds(slice(x, {0, 1}, {1, 2}, {2, 2}, {-1, -2}), {2, 2}, {6, 4, 3, 1}));
  EXPECT_TRUE(holds(concat({x, tensor({2, 1}, {7, 8})}, 1), {2, 4}, {1, 2, 3, 7, 4, 5, 6, 8}));
  EXPECT_TRUE(holds(pad(list({1, 2}), {1}, {2}, {1}, 9), {9, 1, 9, 2, 9, 9}));
}

TEST(Reference, FollowsIndices) {
  const Tensor x = tensor({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor columns = list({2, -3, 2}, int64);
  EXPECT_TRUE(holds(gather(x, columns, 1), {2, 3}, {3, 1, 3, 6, 4, 6}));
  EXPECT_TRUE(holds(gather_backward(x, columns, 1, 3), {2, 3}, {2, 0, 4, 5, 0, 10}));
  const Tensor places = tensor({2, 2}, {2, 2, 0, -2}, DType::int32);
  const Tensor updates = tensor({2, 2}, {10, 20, 30, 40});
  EXPECT_TRUE(holds(gather_elements(x, places, 1), {2, 2}, {3, 3, 4, 5}));
  EXPECT_TRUE(holds(scatter_elements(x, places, updates, 1, false), {2, 3}, {1, 2, 20, 30, 40, 6}));
  EXPECT_TRUE(holds(scatter_elements(x, places, updates, 1, true), {2, 3}, {1, 2, 33, 34, 45, 6}));
}

TEST(Reference, RefusesAnIndexOutOfRange) {
  const Tensor x = list({1, 2, 3});
  EXPECT_TRUE(fails([&] { gather(x, list({3}, int64)); }, TN_INVALID, {"index 3", "extent 3"}));
  const Tensor below = list({-4}, int64);
  EXPECT_TRUE(fails([&] { gather_backward(list({1}), below, 0, 3); }, TN_INVALID, {"index -4"}));
  EXPECT_TRUE(fails([&] { gather_elements(x, below, 0); }, TN_INVALID, {"index -4"}));
  EXPECT_TRUE(
      fails([&] { scatter_elements(x, below, list({1}), 0, false); }, TN_INVALID, {"index -4"}));
  const Tensor position = tensor({1, 1, 1}, {2}, DType::uint8);
  EXPECT_TRUE(fails(
      [&] {
        max_pool_backward(some({1, 1, 1}), position, {1, 1, 2}, Window::uniform(1, 2));
      },
      TN_INVALID, {"position 2"}));
}

// Finite differences tie the backward ops to these forward ones.
TEST(Reference, Convolves) {
  const Tensor image = tensor({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Tensor filter = tensor({1, 1, 2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(holds(conv(image, filter, list({100}), Window::uniform(2, 2)), {1, 1, 2, 2},
                    {137, 147, 167, 177}));
  EXPECT_TRUE(
      holds(conv(image, filter, {}, Window::uniform(2, 2, 2, 1)), {1, 1, 2, 2}, {4, 18, 36, 77}));
  EXPECT_TRUE(holds(conv(image, filter, {}, {{2, 2}, {1, 1}, {2, 1}, {0, 0}, {0, 1}}), {1, 1, 1, 3},
                    {58, 68, 30}));
  const Tensor channels = tensor({1, 4, 1}, {1, 2, 3, 4});
  const Tensor weights = tensor({2, 2, 1}, {1, 10, 100, 1000});
  EXPECT_TRUE(holds(conv(channels, weights, {}, Window::uniform(1, 1), 2), {1, 2, 1}, {21, 4300}));
}

TEST(Reference, Pools) {
  const Tensor x = tensor({1, 1, 5}, {-3, -1, -1, nan, 2});
  const Tensors maxima = max_pool_with_positions(x, {{2}, {1}, {1}, {2}, {0}});
  EXPECT_TRUE(holds(maxima[0], {1, 1, 6}, {-inf, -3, -1, -1, nan, nan}));
  EXPECT_TRUE(holds(maxima[1], {1, 1, 6}, {0, 1, 1, 0, 1, 0}));

  const Tensor image = tensor({1, 1, 2, 2}, {1, 2, 3, 6});
  const Window window{{2, 2}, {1, 1}, {1, 1}, {0, 2}, {0, 0}};
  EXPECT_TRUE(holds(avg_pool(image, window, false), {1, 1, 1, 3}, {0, 2, 3}));
  EXPECT_TRUE(holds(avg_pool(image, window, true), {1, 1, 1, 3}, {0, 1, 3}));
}

std::vector<uint32_t> top_bits(int64_t key, int64_t counter, int64_t count) {
  const Tensor state = Tensor::from<int64_t>(runtime_on(), {2}, {key, counter});
  return (random_uniform(state, {count}) * 0x1p24).values<uint32_t>();
}

TEST(Reference, DrawsFromPhilox) {
  EXPECT_EQ(top_bits(0, 0, 4), (std::vector<uint32_t>{0x6627e8, 0xe169c5, 0xbc57ac, 0x9b00db}));
  const int64_t key = 0x299f31d0a4093822;
  const int64_t counter = 0x0370734413198a2e;
  EXPECT_EQ(top_bits(key, counter, 7)[6], philox(key, 1, counter)[2] >> 8);
}

// From the known-answer tests that the generator's authors publish with Random123.
TEST(Philox, GivesThePublishedVectors) {
  using Words = std::array<uint32_t, 4>;
  EXPECT_EQ(philox(0, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox(UINT64_MAX, UINT64_MAX, UINT64_MAX),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Reference, RunsTheHostKernelThatAnOpBrings) {
  const Runtime runtime = make_runtime({"host_kernel_op"});
  runtime.set_option("log_level", "error");
  const Body body = [&](In x) {
    return issue(runtime, find_op(runtime, "butterfly", "test"), Tensors{x[0], {}, transpose(x[0])},
                 Dict::of("weight", 10.0), 2);
  };
  const Tensors good{Tensor::from<float>(runtime, {2, 2}, {1, 2, 3, 4})};
  const Session session(trace(body, good));
  for (const Tensors& results : {body(good), run(session, good)}) {
    EXPECT_TRUE(holds(results[0], {2, 2}, {11, 32, 23, 44}));
    EXPECT_TRUE(holds(results[1], {2, 2}, {-9, -28, -17, -36}));
  }
  const Tensors bad{Tensor::from<float>(runtime, {2, 2}, {1, -2, 3, 4})};
  EXPECT_TRUE(fails([&] { run(session, bad); }, TN_INVALID, {"the negative number -2"}));
}

TEST(Reference, SortsStablyWithNaNAsTheLargest) {
  const Tensor x = Tensor::from<float>(runtime_on(), {5}, {2, std::nanf(""), -1, 2, 7});
  EXPECT_EQ(argsort(x, 0).values<int64_t>(), (Shape{2, 0, 3, 4, 1}));
  EXPECT_EQ(argsort(x, 0, true).values<int64_t>(), (Shape{1, 4, 0, 3, 2}));
}

}  // namespace
}  // namespace tenon::test
