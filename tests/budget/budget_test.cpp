// Whatever the network and the budget: the bits of a free run, and never a byte over.
#include <gmock/gmock.h>

#include <random>
#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/plugin/listener.hpp>
#include <tenon/trace.hpp>
#include <tenon/trainer.hpp>

#include "random_network.hpp"
#include "support/failure.hpp"
#include "support/memory_table.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

struct Outcome {
  std::string bits;  ///< of every variable, and of every loss
  uint64_t peak = 0;
  int64_t recomputed = 0;
  int64_t steps = 0;
};

class Witness final : public Listener {
 public:
  explicit Witness(Outcome& outcome)
      : Listener(TN_ON_ITERATION | TN_ON_EVALUATION | TN_ON_TRAINING_END), outcome_(outcome) {}

  void on_event(const tn_training_event& event) override {
    const Dict figures(event.figures);
    outcome_.steps += event.type == TN_ON_ITERATION;
    outcome_.bits += cat(figures.at("loss", event.loss), ' ');
    outcome_.recomputed = figures.at<int64_t>("recomputed_ops", 0);
  }

 private:
  Outcome& outcome_;
};

/// A budget of 0 is none. The outcome is filled in as far as the run gets.
void train(uint64_t seed, const std::string& executor, uint64_t budget, Outcome& outcome,
           bool survey = false) {
  const Runtime runtime = make_runtime();
  runtime.set_option("executor", executor);
  runtime.set_option("memory_survey", cat(survey));
  if (budget) runtime.set_option("memory_budget", cat(budget));
  const RandomNetwork network(runtime, seed);
  const Dataset data = dataset_of(runtime, network.columns);
  {
    const Trainer trainer(network.model, network.settings);
    trainer.add_listener("witness", Listener::to_c(std::make_unique<Witness>(outcome)));
    trainer.fit(data, &data);
  }
  for (const Tensor& variable : network.variables) {
    const Tensor value = variable.to_host();
    outcome.bits.append(static_cast<const char*>(value.data()), value.bytes());
  }
  outcome.peak = runtime.memory_usage().peak;
}

Outcome trained(uint64_t seed, const std::string& executor, uint64_t budget = 0) {
  Outcome outcome;
  train(seed, executor, budget, outcome);
  return outcome;
}

/// The figure in a refusal, or 0 if there was no refusal.
template <class Attempt>
uint64_t stated_need(const Attempt& attempt) {
  try {
    attempt();
    return 0;
  } catch (const Error& error) {
    const std::string message = error.what();
    const std::string words = "needs at least ";
    if (error.code() != TN_OUT_OF_MEMORY || message.find(words) == std::string::npos) throw;
    return std::stoull(message.substr(message.find(words) + words.size()));
  }
}

uint64_t surveyed_minimum(uint64_t seed, const std::string& executor) {
  Outcome ignored;
  return stated_need([&] { train(seed, executor, 1, ignored, true); });
}

class RandomNetworks : public testing::TestWithParam<uint64_t> {};

TEST_P(RandomNetworks, OnGraphEveryBudgetFromTheStatedMinimumUpGivesTheSameBits) {
  const uint64_t seed = GetParam();
  const Outcome free = trained(seed, "graph");
  const uint64_t minimum = surveyed_minimum(seed, "graph");
  ASSERT_GT(minimum, 0U);
  ASSERT_LT(minimum, free.peak + (128 << 10));

  std::mt19937_64 generator(seed);
  const uint64_t range = std::max(free.peak, minimum + 1) - minimum;
  for (const uint64_t budget : {minimum, minimum + 1, minimum + generator() % (range / 4 + 1),
                                minimum + generator() % range, 2 * free.peak}) {
    const Outcome limited = trained(seed, "graph", budget);
    EXPECT_LE(limited.peak, budget);
    EXPECT_TRUE(limited.bits == free.bits) << "within " << budget;
    if (budget < free.peak * 3 / 4) {
      EXPECT_GT(limited.recomputed, 0) << "within " << budget;
    }
  }

  // The search for the minimum is not exhaustive, so a little less may work too.
  Outcome refused;
  EXPECT_EQ(stated_need([&] { train(seed, "graph", minimum - minimum / 8, refused); }), minimum);
  EXPECT_EQ(refused.steps, 0);
}

TEST_P(RandomNetworks, OnEagerABudgetGivesTheSameBitsOrARefusalWithAHigherFigure) {
  const uint64_t seed = GetParam();
  const Outcome free = trained(seed, "eager");
  const uint64_t bound = surveyed_minimum(seed, "eager");
  ASSERT_LT(bound, free.peak);

  std::mt19937_64 generator(seed);
  const uint64_t range = free.peak - bound;
  for (const uint64_t budget :
       {bound + generator() % range, bound + range / 2, bound + range * 3 / 4, free.peak}) {
    Outcome limited;
    if (const uint64_t need = stated_need([&] { train(seed, "eager", budget, limited); })) {
      EXPECT_GT(need, budget);
      EXPECT_LT(budget, free.peak);
      continue;
    }
    EXPECT_LE(limited.peak, budget);
    EXPECT_TRUE(limited.bits == free.bits) << "within " << budget;
    if (budget < free.peak * 2 / 3) {
      EXPECT_GT(limited.recomputed, 0) << "within " << budget;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomNetworks, testing::Range<uint64_t>(0, 16));

TEST(Budget, EagerRecomputesRatherThanRefuses) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const uint64_t halfway = (surveyed_minimum(seed, "eager") + trained(seed, "eager").peak) / 2;
    EXPECT_GT(trained(seed, "eager", halfway).recomputed, 0) << seed;
  }
}

TEST(Budget, ARefusalSaysWhatTakesTheRoomAndWhatWouldHelp) {
  Outcome outcome;
  EXPECT_TRUE(fails([&] { train(1, "graph", surveyed_minimum(1, "graph") - 4096, outcome, true); },
                    TN_OUT_OF_MEMORY,
                    {"is too small", "weights ", "optimizer state ", "working memory ",
                     "the largest op", "--accumulate", "--freeze"}));
}

TEST(Budget, ASessionGivesUpWhatItKeepsFromRunToRunBeforeItRefuses) {
  const Runtime runtime = make_runtime();
  constexpr int64_t size = 1 << 18;
  const Tensor ones = Tensor::filled(runtime, DType::float32, {size}, 1);
  const Tensor weight = Tensor::variable("w", Tensor::filled(runtime, DType::float32, {size}, 2));
  Trace trace(runtime);
  Tensor total = trace.input("x", ones);
  for (int term = 1; term <= 8; ++term)
    total = cumsum(total * 0, 0) + sum(total) / size +
            concat({narrow(weight, 0, term, size - term), narrow(weight, 0, 0, term)}, 0);
  trace.output("y", amax(total, {0}));
  const Session session(trace.finish());
  const auto result = [&] { return session.run(Dict::of("x", ones)).at<Tensor>("y").item(); };

  runtime.set_option("memory_budget", "3M");
  const uint64_t need = stated_need(result);
  ASSERT_GT(need, 3U << 20);
  EXPECT_LT(need, 8U << 20);
  runtime.set_option("memory_budget", cat(need));
  EXPECT_EQ(result(), 17);
  EXPECT_EQ(result(), 17);
  EXPECT_LE(runtime.memory_usage().peak, need);
}

}  // namespace
}  // namespace tenon::test
