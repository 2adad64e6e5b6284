// Kernels trust the shape rules, so these must refuse whatever would lead one astray.
#include "ops/literals.hpp"
#include "support/failure.hpp"

namespace tenon::test {
namespace {

constexpr int64_t huge = std::numeric_limits<int64_t>::max();

/// The call fails as invalid, with a message that holds the given parts.
#define EXPECT_REFUSED(call, ...) EXPECT_TRUE(fails([&] { call; }, TN_INVALID, {__VA_ARGS__}))

Tensor whole(const Shape& shape) { return some(shape, DType::int64); }

TEST(ShapeRules, CheckInputsAttributesAndOutputs) {
  const Tensor x = some({2});
  EXPECT_REFUSED(issue("add", {x}), "add", "takes 2 inputs, not 1");
  EXPECT_REFUSED(issue("where", {x, {}, x}), "input 1 is missing");
  EXPECT_REFUSED(issue("neg", {x}, Dict::of("axis", 0)), "no attribute \"axis\"");
  EXPECT_REFUSED(issue("cumsum", {x}, Dict::of("axis", 0)), "\"reverse\" is missing");
  EXPECT_REFUSED(issue("softmax", {x}, Dict::of("axis", "last")), "must hold integers");
  EXPECT_REFUSED(issue("neg", {x}, {}, 2), "1 outputs, not 2");
}

TEST(ShapeRules, CheckElementwiseOps) {
  const Tensor x = some({2, 3});
  EXPECT_REFUSED(x + some({2}), "[2,3] and [2] do not broadcast");
  EXPECT_REFUSED(x + whole({3}), "float32[2,3] and int64[3]", "cast");
  EXPECT_REFUSED(exp(whole({2})), "floating-point numbers, not int64");
  EXPECT_REFUSED(neg(equal(x, x)), "numbers, not bool");
  EXPECT_REFUSED(logical_not(x), "bool, not float32");
  EXPECT_REFUSED(where(x, x, x), "condition must be bool");
  EXPECT_REFUSED(clamp(x, nan, 1), "NaN");
  EXPECT_TRUE(fails([&] { cast(x, DType{7}); }, TN_UNSUPPORTED, {"unknown element type"}));
}

TEST(ShapeRules, CheckViews) {
  const Tensor x = some({2, 3});
  EXPECT_REFUSED(reshape(x, {4, -1}), "float32[2,3] cannot take the shape [4,-1]");
  EXPECT_REFUSED(reshape(x, {-1, -1}), "more than one");
  EXPECT_REFUSED(reshape(x, {-2, -3}), "negative");
  EXPECT_REFUSED(reshape(some({0}), {0, -1}), "undecided");
  EXPECT_REFUSED(reshape(x, {1}, 3), "cannot keep 3 axes");
  EXPECT_REFUSED(permute(x, {0}), "list of 2");
  EXPECT_REFUSED(permute(x, {1, -1}), "axis 1 twice");
  EXPECT_REFUSED(broadcast(x, {3}), "does not broadcast to [3]");
  EXPECT_REFUSED(broadcast(x, {huge, 2, 3}), "too large");
  EXPECT_REFUSED(narrow(x, 1, 2, 2), "elements 2 to 3 along axis 1");
  EXPECT_REFUSED(slice(x, {1}, {1}, {3}, {-1}), "elements 1 to -1");
  EXPECT_REFUSED(slice(x, {1}, {0}, {2}, {0}), "hold a 0");
  EXPECT_REFUSED(slice(x, {1}, {0}, {3}, {huge}), "too large");
  EXPECT_REFUSED(concat({x, some({3, 3})}, 1), "only along axis 1");
  EXPECT_REFUSED(concat({x, some({2})}, 0), "only along axis 0");
  EXPECT_REFUSED(pad(x, {0, -1}, {0, 0}, {0, 0}), "\"before\"", "below 0");
  EXPECT_REFUSED(pad(x, {0, 0}, {0, 0}, {0, huge}), "too large");
}

TEST(ShapeRules, CheckReductionsAndIndexing) {
  const Tensor x = some({2, 3});
  EXPECT_REFUSED(sum(x, {2}), "axis 2 is out of range for rank 2");
  EXPECT_REFUSED(argmax(some({2, 0}), 1), "empty");
  EXPECT_REFUSED(gather(x, x), "int32 or int64, not float32");
  EXPECT_REFUSED(gather_backward(x, whole({3}), 0, 5), "the indices must have the shape [2]");
  EXPECT_REFUSED(gather_backward(x, whole({2}), 0, -1), "negative");
  EXPECT_REFUSED(gather_elements(x, whole({2}), 0), "rank");
  EXPECT_REFUSED(gather_elements(x, whole({2, 4}), 0), "beyond", "axis 1");
  EXPECT_REFUSED(scatter_elements(x, whole({1, 3}), x, 0, true), "the updates", "[1,3]");
}

TEST(ShapeRules, CheckLayers) {
  const Tensor x = some({2, 3});
  const Tensor three = some({3});
  EXPECT_REFUSED(matmul(x, x), "3 columns", "2 rows");
  EXPECT_REFUSED(matmul(x, three), "rank 2 or more");
  EXPECT_REFUSED(matmul(some({2, 1, 1}), some({3, 1, 1})), "do not broadcast");
  EXPECT_REFUSED(softmax_backward(x, three, 1), "y must have the shape [2,3]");
  EXPECT_REFUSED(layer_norm(x, three, {}, 0), "the scale must have the shape [2,3]");
  EXPECT_REFUSED(layer_norm(x, three, x), "the bias");
  EXPECT_REFUSED(layer_norm(x, three, {}, 1, -1), "\"epsilon\" must be at least 0");
  EXPECT_REFUSED(layer_norm_backward(x, x, three, some({2}), some({2}), 1), "the mean", "[2,1]");
  EXPECT_REFUSED(batch_norm(x, three, three, three, some({2})), "the variance", "[3], not [2]");
  EXPECT_REFUSED(batch_norm_training(three, three, three, 0), "rank 2 or more");
  EXPECT_REFUSED(attention(x, some({2, 4}), x, {}, 1), "k must have the shape [2,3]");
  EXPECT_REFUSED(attention(x, x, some({3, 3}), {}, 1), "v must have the shape [2,3]");
  EXPECT_REFUSED(attention(x, x, x, some({2, 2, 2}), 1), "the mask", "[2,2]");
  EXPECT_REFUSED(attention_backward(x, x, x, x, x, x, {}, 1, false), "the statistics");
  EXPECT_REFUSED(dropout(x, 1.5), "\"rate\" must be at most 1");
  EXPECT_REFUSED(random_uniform(whole({3}), {1}), "int64[2], not int64[3]");
}

TEST(ShapeRules, CheckWindows) {
  const Tensor x = some({1, 4, 5});
  const Tensor weights = some({6, 4, 3});
  const Window window = Window::uniform(1, 3);
  EXPECT_REFUSED(conv(x, some({6, 3, 3}), {}, window), "[6,4,3], not [6,3,3]");
  EXPECT_REFUSED(conv(x, weights, some({4}), window), "the bias");
  EXPECT_REFUSED(conv(x, weights, {}, window, 3), "3 groups");
  EXPECT_REFUSED(conv(x, weights, {}, window, 0), "0 groups");
  EXPECT_REFUSED(conv(x, weights, {}, Window::uniform(2, 3)), "\"kernel\" must be a list of 1");
  EXPECT_REFUSED(conv_backward_data(some({1, 6, 4}), weights, {1, 4, 5}, window, 1), "[1,6,3]");
  EXPECT_REFUSED(conv_backward_weights(some({2, 6, 3}), x, window, 1), "[1,6,3]");
  EXPECT_REFUSED(max_pool(some({4, 5}), window), "spatial axis");
  EXPECT_REFUSED(max_pool(x, Window::uniform(1, 6)), "spans 6", "only 5");
  EXPECT_REFUSED(max_pool(x, Window::uniform(1, 2, 0)), "\"strides\"", "below 1");
  EXPECT_REFUSED(avg_pool(x, Window::uniform(1, 2, 1, huge), true), "too large");
  EXPECT_REFUSED(avg_pool_backward(x, {1, 4, 5}, window, true), "dy must have the shape [1,4,3]");
  EXPECT_REFUSED(max_pool_backward(x, whole({1, 4, 5}), {1, 4, 7}, window), "uint8[1,4,5]");
}

TEST(ShapeRules, CheckLossesAndOptimizers) {
  const Tensor x = some({2, 3});
  const Tensor rate = number(0.1);
  EXPECT_REFUSED(cross_entropy(x, whole({3})), "labels must be int64[2], not int64[3]");
  EXPECT_REFUSED(cross_entropy(x, some({2})), "not float32[2]");
  EXPECT_REFUSED(cross_entropy(some({2, 0}), whole({2})), "no classes");
  EXPECT_REFUSED(mse_loss(some({2, 1}), some({2})), "never broadcast");
  EXPECT_REFUSED(sgd(x, some({3}), rate, {}, 0, 0), "the gradient");
  EXPECT_REFUSED(sgd(x, x, x, {}, 0, 0), "the rate");
  EXPECT_REFUSED(adam(x, x, rate, rate, x, x, {}), "the step must be int64[]");
  EXPECT_REFUSED(adam(x, x, rate, whole({}), x, x, {.beta2 = 1}), "\"beta2\" must be less than 1");
}

}  // namespace
}  // namespace tenon::test
