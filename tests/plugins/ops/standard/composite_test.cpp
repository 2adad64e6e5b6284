// A composite's lowering is its definition, so each is held against values worked out on paper.
#include <cmath>
#include <numbers>

#include "ops/literals.hpp"
#include "support/failure.hpp"

namespace tenon::test {
namespace {

const double ln3 = std::log(3.0);

ModeScope training(const Tensor& random_state = {}, bool frozen_batch_norm = false) {
  auto mode = sized<tn_mode>();
  mode.training = 1;
  mode.frozen_batch_norm = frozen_batch_norm;
  mode.random_state = random_state.get();
  return {runtime_on(), mode};
}

TEST(Composites, Activate) {
  const Tensor x = list({-1, 0, 2, nan});
  EXPECT_TRUE(holds(relu(x), {0, 0, 2, nan}));
  EXPECT_TRUE(holds(clamp(x, -0.5, 1), {-0.5, 0, 1, nan}));
  EXPECT_TRUE(holds(clamp(list({-9, 9}, DType::int32), -inf, 4), {-9, 4}));
  EXPECT_TRUE(holds(sigmoid(list({ln3, -200, 200})), {0.75, 0, 1}));
  EXPECT_TRUE(holds(gelu(x), {-0.1586553, 0, 1.9544997, nan}));
  EXPECT_TRUE(holds(gelu(x, true), {-0.1588080, 0, 1.9545977, nan}));
}

TEST(Composites, TakeSoftmaxWithoutOverflow) {
  const Tensor x = tensor({3}, {1000, 1000 + ln3, -inf}, DType::float64);
  EXPECT_TRUE(holds(softmax(x), {0.25, 0.75, 0}));
  EXPECT_TRUE(holds(log_softmax(x), {std::log(0.25), std::log(0.75), -inf}));
}

TEST(Composites, TakeMeansBeyondTheRangeOfTheType) {
  EXPECT_EQ(mean(full(runtime_on(), DType::float16, {70000}, 3)).item(), 3);
  EXPECT_EQ(mean(full(runtime_on(), DType::int8, {300}, 100)).item(), 100);
}

TEST(Composites, NormaliseLayers) {
  const Tensors results =
      layer_norm_with_statistics(tensor({2, 2}, {1, 3, 4, 4}), list({2, 4}), list({10, 20}), 1, 3);
  EXPECT_TRUE(holds(results[0], {2, 2}, {9, 22, 10, 20}));
  EXPECT_TRUE(holds(results[1], {2, 1}, {2, 4}));
  EXPECT_TRUE(holds(results[2], {2, 1}, {0.5, std::numbers::inv_sqrt3}));
}

TEST(Composites, Attend) {
  const Tensor q = tensor({2, 1}, {2, 2});
  const Tensor k = tensor({2, 1}, {0, ln3});
  const Tensor v = tensor({2, 1}, {4, 8});
  EXPECT_TRUE(holds(attention(q, k, v, {}, 0.5), {2, 1}, {7, 7}));
  EXPECT_TRUE(holds(attention(q, k, v, {}, 0.5, true), {2, 1}, {4, 7}));
  const Tensors masked =
      attention_with_statistics(q, k, v, tensor({2, 2}, {ln3, 0, -inf, -inf}), 0.5, false);
  EXPECT_TRUE(holds(masked[0], {2, 1}, {6, 0}));
  EXPECT_TRUE(holds(masked[1], {2, 2}, {ln3, 0.5, 0, 0}));
}

TEST(Composites, MeasureLosses) {
  const Tensor logits = tensor({3, 2}, {0, ln3, 5, 5, 0, 0});
  const Tensors results =
      cross_entropy_with_log_sum(logits, list({0, ignored_label, 1}, DType::int64));
  const double ln2 = std::numbers::ln2;
  EXPECT_TRUE(holds(results[0], {}, {1.5 * ln2}));
  EXPECT_TRUE(holds(results[1], {2 * ln2, 5 + ln2, ln2}));
  EXPECT_EQ(cross_entropy(list({1, 2}), number(ignored_label, DType::int64)).item(), 0);
  EXPECT_TRUE(holds(mse_loss(list({1, 5}), list({2, 2})), {}, {5}));
  EXPECT_TRUE(holds(l1_loss(list({1, 5}), list({2, 2})), {}, {2}));
  EXPECT_TRUE(
      holds(binary_cross_entropy(list({ln3, -200}), list({0, 1})), {}, {(2 * ln2 + 200) / 2}));
}

TEST(Composites, RefuseALabelOutOfRange) {
  for (const double label : {2, -1}) {
    EXPECT_TRUE(fails(
        [&] {
          cross_entropy(list({1, 2}), number(label, DType::int64));
        },
        TN_INVALID, {"out of range"}));
  }
}

TEST(Composites, UpdateWeights) {
  const Tensor weights = list({2});
  const Tensor gradient = list({3});
  const Tensor rate = number(0.1);
  EXPECT_TRUE(holds(sgd(weights, gradient, rate, {}, 0, 0.5)[0], {1.6}));
  EXPECT_TRUE(
      are_close(sgd(weights, gradient, rate, list({10}), 0.9, 0.5), {list({0.7}), list({13})}));

  // Both ways the gradient comes to 3. Corrected, the mean is 2 / 0.75 and the square 7 / 0.4375.
  const auto step = [&](const Tensor& given, bool decoupled) {
    return adam(
        weights, given, rate, number(2, DType::int64), list({1}), list({19.0 / 3}),
        {.beta1 = 0.5, .beta2 = 0.75, .epsilon = 4, .weight_decay = 0.5, .decoupled = decoupled});
  };
  EXPECT_TRUE(are_close(step(list({2}), false), {list({2 - 0.1 / 3}), list({2}), list({7})}));
  EXPECT_TRUE(are_close(step(gradient, true), {list({1.9 - 0.1 / 3}), list({2}), list({7})}));
}

class BatchNorm : public testing::Test {
 protected:
  Tensor normalise(const Tensor& x = tensor({2, 1}, {1, 3})) const {
    return batch_norm(x, list({2}), list({10}), mean, variance, 3, 0.75);
  }
  const Tensor mean = Tensor::variable("mean", list({6}));
  const Tensor variance = Tensor::variable("variance", list({22}));
};

TEST_F(BatchNorm, UsesTheStoredStatisticsInInferenceAndWhenFrozen) {
  EXPECT_TRUE(holds(normalise(), {2, 1}, {8, 8.8}));
  const ModeScope scope = training({}, true);
  EXPECT_TRUE(holds(normalise(), {2, 1}, {8, 8.8}));
  EXPECT_TRUE(holds(mean, {6}));
}

TEST_F(BatchNorm, UsesTheBatchInTrainingAndTracksItsUnbiasedVariance) {
  const ModeScope scope = training();
  EXPECT_TRUE(holds(normalise(), {2, 1}, {9, 11}));
  EXPECT_TRUE(holds(mean, {5}));
  EXPECT_TRUE(holds(variance, {17}));
}

TEST_F(BatchNorm, LearnsNothingFromAnEmptyBatch) {
  const ModeScope scope = training();
  EXPECT_EQ(normalise(some({0, 1})).size(), 0);
  EXPECT_TRUE(holds(mean, {6}));
}

TEST_F(BatchNorm, RefusesToTrainOnOneValuePerChannel) {
  const ModeScope scope = training();
  EXPECT_TRUE(fails(
      [&] {
        normalise(some({1, 1, 1, 1}));
      },
      TN_INVALID, {"more than one value per channel", "[1,1,1,1]", "larger batch"}));
}

TEST(Dropout, ZeroesAtItsRateKeepsTheMeanAndAdvancesTheCounter) {
  const Tensor ones = full(runtime_on(), DType::float32, {4000}, 1);
  const Tensor state = Tensor::variable("random", list({7, 0}, DType::int64));
  const ModeScope scope = training(state);
  const std::vector<float> first = dropout(ones, 0.75).values<float>();
  const auto kept = std::count(first.begin(), first.end(), 4);
  EXPECT_NEAR(kept, 1000, 100);
  EXPECT_EQ(std::count(first.begin(), first.end(), 0), 4000 - kept);
  EXPECT_TRUE(holds(state, {7, 1}));
  EXPECT_NE(dropout(ones, 0.75).values<float>(), first);

  state.assign(list({7, 0}, DType::int64));
  EXPECT_EQ(dropout(ones, 0.75).values<float>(), first);
  EXPECT_EQ(sum(dropout(ones, 1)).item(), 0);
}

TEST(Dropout, ChangesNothingInInference) { EXPECT_TRUE(holds(dropout(list({1, 2}), 0.9), {1, 2})); }

TEST(Dropout, RefusesARandomStateThatCannotAdvance) {
  const Tensor constant = list({7, 0}, DType::int64);
  const ModeScope scope = training(constant);
  EXPECT_TRUE(fails([] { dropout(list({1}), 0.5); }, TN_INVALID, {"random_state", "variable"}));
}

}  // namespace
}  // namespace tenon::test
