// Data-parallel training, with threads for ranks. The launcher's tests have real ones.
#include <gmock/gmock.h>

#include <set>
#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>
#include <tenon/trainer.hpp>
#include <thread>

#include "device/test_device.hpp"
#include "support/failure.hpp"
#include "support/memory_table.hpp"
#include "support/scratch_dir.hpp"
#include "support/test_runtime.hpp"
#include "thread_communicator.hpp"

namespace tenon::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::Pointwise;
using Numbers = std::vector<double>;
using Event = const tn_training_event&;

auto near(const Numbers& expected) { return Pointwise(DoubleNear(2e-5), expected); }

/// What one process of a job has.
struct Process {
  enum class Layers { plain, with_state };

  Tensor varied(const Shape& shape, int start) const {
    Numbers values(element_count(shape));
    for (double& value : values) value = (start = start * 37 % 101) / 64.0 - 0.75;
    return Tensor::from(runtime, shape, values, DType::float32);
  }

  /// Three layers; with state, batch norm and dropout after the first.
  Graph model(Layers layers = Layers::plain, int start = 1) const {
    const auto weight = [&](const char* name, const Shape& shape) {
      return Tensor::variable(name, varied(shape, ++start));
    };
    const Tensors weights{
        weight("in", {3, 4}),
        weight("middle", {4, 4}),
        weight("out", {4, 2}),
        weight("scale", {4}),
        weight("bias", {4}),
        weight("mean", {4}),
        Tensor::variable("variance", Tensor::filled(runtime, DType::float32, {4}, 1))};
    Trace trace(runtime);
    Tensor x = matmul(trace.input("x", varied({2, 3}, 1), {"batch"}), weights[0]);
    x = layers == Layers::plain
            ? x + weights[4]
            : dropout(batch_norm(x, weights[3], weights[4], weights[5], weights[6]), 0.25);
    trace.output("y", matmul(tanh(matmul(tanh(x), weights[1])), weights[2]), {"batch"});
    return trace.finish();
  }

  /// Some have no label that counts.
  Dataset rows(int start = 1) const {
    const Shape labels{-100, -100, 1, 0, 1, 0, -100, 1, 1, 1, 0};
    return dataset_of(runtime, Dict::of("x", varied({11, 3}, start), TN_LABELS,
                                        Tensor::from(runtime, {11}, labels)));
  }

  /// Notes each step's rows and loss, and each evaluation.
  Trainer trainer(const Graph& graph, const Dict& changes = {}) {
    Trainer made(graph, Dict::of("optimizer", "sgd", "lr", 0.5, "batch_size", 5, "epochs", 3,
                                 "bucket_size", 32)
                            .merge(changes));
    if (table) made.set_communicator(*table);
    made.add_listener(TN_ON_ITERATION | TN_ON_EVALUATION, [this](Event event) {
      const Dict figures(event.figures);
      if (event.type == TN_ON_ITERATION) {
        heard.insert(heard.end(), {static_cast<double>(event.rows), event.loss});
      } else {
        heard.insert(heard.end(), {figures.at<double>("loss"), figures.at<double>("accuracy")});
      }
    });
    trained = graph;
    return made;
  }

  Runtime runtime = make_runtime({"tripwire_op"});
  uint32_t rank = 0;
  const tn_communicator* table = nullptr;
  const ThreadCommunicator* communicator = nullptr;
  Graph trained;
  Numbers heard;
};
using enum Process::Layers;

struct Outcome {
  Numbers weights;  ///< in the order of their names
  Numbers heard;
  std::string failure;
};
using Outcomes = std::vector<Outcome>;

Numbers weights_of(const Graph& graph) {
  std::map<std::string, Numbers> named;
  for (ValueId id = 0; graph && id < graph.value_count(); ++id) {
    if (graph.value(id)->kind == TN_VALUE_VARIABLE)
      named[graph.value(id).name()] = graph.value(id).tensor().values<double>();
  }
  Numbers all;
  for (const auto& [name, values] : named) all.insert(all.end(), values.begin(), values.end());
  return all;
}

class Ranks : public testing::TestWithParam<std::string> {
 protected:
  using Body = std::function<void(Process&)>;

  /// With `size` 0, one process without a communicator.
  static Outcomes job(uint32_t size, const Body& body) {
    Meeting meeting(size);
    Outcomes outcomes(std::max(size, 1U));
    std::vector<Process> processes(outcomes.size());
    std::vector<std::jthread> threads;
    threads.reserve(outcomes.size());
    for (uint32_t rank = 0; rank < outcomes.size(); ++rank)
      threads.emplace_back(
          [&, rank] { outcomes[rank] = take_part(meeting, rank, processes[rank], body); });
    threads.clear();
    return outcomes;
  }

  /// All ranks must succeed, and end with the same bits.
  static Outcome agreed(uint32_t size, const Body& body) {
    const Outcomes outcomes = job(size, body);
    EXPECT_THAT(outcomes, Each(Field(&Outcome::failure, "")));
    EXPECT_THAT(outcomes, Each(Field(&Outcome::weights, outcomes[0].weights)));
    return outcomes[0];
  }

  ScratchDir dir;
  const std::string checkpoints = "checkpoint:resume=1,dir=" + dir / "run";

 private:
  static Outcome take_part(Meeting& meeting, uint32_t rank, Process& process, const Body& body) {
    Outcome outcome;
    process.runtime.set_option("executor", GetParam());
    process.runtime.set_option("threads", "1");
    process.runtime.set_option("log_level", "error");
    auto communicator = std::make_unique<ThreadCommunicator>(meeting, rank, process.runtime,
                                                             backend_at(process.runtime).device);
    process.rank = rank;
    process.communicator = communicator.get();
    Instance<tn_communicator> instance;
    *instance.out() = Communicator::to_c(std::move(communicator));
    process.table = meeting.size > 0 ? instance.get() : nullptr;
    try {
      body(process);
    } catch (const Error& error) {
      outcome.failure = error.what();
    }
    outcome.weights = weights_of(std::exchange(process.trained, {}));
    outcome.heard = process.heard;
    return outcome;
  }
};

INSTANTIATE_TEST_SUITE_P(On, Ranks, testing::Values("graph", "eager"),
                         [](const auto& executor) { return executor.param; });

// The last batch has one row, so that some ranks have none.
TEST_P(Ranks, GiveTheWeightsLossesAndEvaluationsOfOneProcess) {
  const std::vector<Dict> cases{
      {},
      Dict::of("shuffle", 0, "momentum", 0.9, "bucket_size", "1M"),
      Dict::of("optimizer", "adamw", "lr", 0.01, "schedule", "cosine", "clip_norm", 0.05),
      Dict::of("accumulate", 2, "batch_size", 3, "clip_norm", 0.1, "freeze", "middle"),
      Dict::of("accumulate", 3, "batch_size", 2, "drop_last", 1)};
  for (size_t index = 0; index < cases.size(); ++index) {
    const Body train = [&](Process& own) {
      const Dataset held_out = own.rows(2);
      own.trainer(own.model(), cases[index]).fit(own.rows(), &held_out);
    };
    const Outcome alone = agreed(0, train);
    for (const uint32_t size : {2, 3}) {
      SCOPED_TRACE(cat("case ", index, " on ", size));
      const Outcome shared = agreed(size, train);
      EXPECT_THAT(shared.weights, near(alone.weights));
      EXPECT_THAT(shared.heard, near(alone.heard));
    }
  }
}

TEST_P(Ranks, StartFromTheFirstRanksWeightsAndTakeTheirOwnPartsOfAStep) {
  const auto steps = [](Process& own, int64_t first, int64_t count) {
    const Trainer trainer = own.trainer(own.model(plain, 1 + own.rank), Dict::of("accumulate", 2));
    const Tensor labels = Tensor::from<int64_t>(own.runtime, {5}, {1, 0, -100, 0, 1});
    for (int step = 1; step <= 4; ++step)
      trainer.step(narrow(own.varied({5, 3}, step), 0, first, count),
                   narrow(labels, 0, first, count));
  };
  const Outcome alone = agreed(0, [&](Process& own) { steps(own, 0, 5); });
  const Outcome shared = agreed(2, [&](Process& own) { steps(own, own.rank, own.rank ? 4 : 1); });
  EXPECT_THAT(shared.weights, near(alone.weights));
  EXPECT_THAT(shared.heard, near(alone.heard));
}

TEST_P(Ranks, EvaluateTheFirstRanksWeights) {
  const Body evaluate = [](Process& own) {
    const Dict figures = own.trainer(own.model(plain, 1 + own.rank)).evaluate(own.rows());
    own.heard = {figures.at<double>("loss"), figures.at<double>("accuracy")};
  };
  EXPECT_THAT(agreed(2, evaluate).heard, near(agreed(0, evaluate).heard));
}

TEST_P(Ranks, SumBucketsWhileTheBackwardPassGoesOn) {
  const Outcomes outcomes = job(1, [](Process& own) {
    Trace trace(own.runtime);
    const Tensor x = trace.input("x", own.varied({2, 3}, 1), {"batch"});
    const Tensors hidden =
        issue(own.runtime, find_op(own.runtime, "tripwire", "test"),
              Tensors{matmul(x, Tensor::variable("in", own.varied({3, 4}, 2)))}, {}, 1);
    trace.output("y", matmul(hidden[0], Tensor::variable("out", own.varied({4, 2}, 3))), {"batch"});
    const Trainer trainer = own.trainer(trace.finish());
    size_t before = 0;
    trainer.add_listener(TN_ON_FORWARD, [&](Event) { before = own.communicator->started_count(); });
    EXPECT_TRUE(fails([&] { trainer.fit(own.rows()); }, TN_INVALID, {"tripped"}));
    EXPECT_EQ(own.communicator->started_count(), before + 1) << "that of the last layer";
  });
  EXPECT_EQ(outcomes[0].failure, "");
}

TEST_P(Ranks, AverageRunningStatisticsByTheirRows) {
  const Body step = [](Process& own) {
    own.trainer(own.model(with_state), Dict::of("steps", 1, "lr", 0)).fit(own.rows());
  };
  const auto mean_in = [](const Outcome& outcome) {
    return Numbers(outcome.weights.begin() + 16, outcome.weights.begin() + 20);
  };
  const Numbers before =
      mean_in(agreed(0, [](Process& own) { own.trained = own.model(with_state); }));
  const Numbers expected = mean_in(agreed(0, step));
  EXPECT_NE(expected, before);
  // Batch norm cannot take one row, so of three ranks only two get any.
  for (const uint32_t size : {2, 3}) EXPECT_THAT(mean_in(agreed(size, step)), near(expected));
}

TEST_P(Ranks, DrawDropoutMasksOfTheirOwn) {
  const Outcomes outcomes = job(2, [](Process& own) {
    const Trainer trainer = own.trainer(own.model(with_state), Dict::of("lr", 0));
    Numbers losses;
    for (int step = 0; step < 2; ++step) {
      losses.push_back(
          trainer.step(own.varied({16, 3}, 1), Tensor::filled(own.runtime, DType::int64, {16}, 1)));
    }
    own.heard = losses;
  });
  EXPECT_THAT(outcomes, Each(Field(&Outcome::failure, "")));
  EXPECT_EQ(std::set({outcomes[0].heard.at(0), outcomes[0].heard.at(1), outcomes[1].heard.at(0),
                      outcomes[1].heard.at(1)})
                .size(),
            4);
}

TEST_P(Ranks, AllFollowOnesStopAndTheFirstsRate) {
  for (const uint64_t moment : {TN_ON_ITERATION, TN_ON_EPOCH_START, TN_ON_BETWEEN_STEPS}) {
    const Body train = [&](Process& own) {
      const Trainer trainer = own.trainer(own.model());
      const bool is_last_rank = !own.table || own.rank == 1;
      trainer.add_listener(moment, [&](Event event) {
        if (own.rank == 0) trainer.set_learning_rate(0.25);
        if (is_last_rank && event.epoch == 1) trainer.stop();
      });
      const Dataset held_out = own.rows(2);
      trainer.fit(own.rows(), &held_out);
    };
    EXPECT_THAT(agreed(2, train).heard, near(agreed(0, train).heard)) << moment;
  }
}

TEST_P(Ranks, ResumeToTheSameBitsAfterACancellationOrALostRank) {
  const Dict settings = Dict::of("optimizer", "adam", "lr", 0.05, "batch_size", 4, "steps", 7);
  const auto train = [&](uint64_t moment, int64_t iteration) {
    return [&, moment, iteration](Process& own) {
      const Trainer trainer = own.trainer(own.model(with_state), settings);
      if (own.rank == 0 && moment) trainer.add_listener(checkpoints);
      trainer.add_listener(moment, [&](Event event) {
        if (own.rank == 0 || event.iteration != iteration) return;
        require(moment == TN_ON_ITERATION, "the disk is on fire");
        trainer.cancel();
      });
      trainer.fit(own.rows());
    };
  };
  const Outcome unbroken = agreed(2, train(0, -1));
  EXPECT_THAT(job(2, train(TN_ON_ITERATION, 1)), Each(Field(&Outcome::failure, "cancelled")));
  EXPECT_TRUE(std::filesystem::exists(dir / "run/checkpoint-000000002.tnc"));
  EXPECT_THAT(job(2, train(TN_ON_FORWARD, 4))[0].failure,
              testing::MatchesRegex(".*rank 1: .*the disk is on fire"));
  EXPECT_TRUE(std::filesystem::exists(dir / "run/checkpoint-000000004.tnc"));
  EXPECT_EQ(agreed(2, train(TN_ON_ITERATION, -1)).weights, unbroken.weights);
}

TEST_P(Ranks, ResumeOnAnotherNumberOfThem) {
  const auto train = [&](int64_t steps, bool keeps) {
    return [&, steps, keeps](Process& own) {
      const Trainer trainer = own.trainer(own.model(), Dict::of("momentum", 0.5, "steps", steps));
      if (own.rank == 0 && keeps) trainer.add_listener(checkpoints);
      trainer.fit(own.rows());
    };
  };
  agreed(0, train(2, true));
  agreed(3, train(4, true));
  const Outcome last = agreed(2, train(7, true));
  EXPECT_EQ(last.heard.size(), 2 * 3);
  EXPECT_THAT(last.weights, near(agreed(0, train(7, false)).weights));
}

TEST_P(Ranks, GiveUpOnOneThatDoesNotAnswerAndTheFirstDoesSoFirst) {
  const auto failure_of = [](uint32_t rank) {
    const Body waits = [&](Process& own) {
      if (own.rank == rank)
        own.trainer(own.model(), Dict::of("rank_timeout", 0.01)).fit(own.rows());
    };
    return job(2, waits)[rank].failure;
  };
  EXPECT_THAT(failure_of(0), HasSubstr("a rank is lost: rank 0 has had no answer for 0.01 s"));
  EXPECT_THAT(failure_of(1), HasSubstr("a rank is lost: rank 1 has had no answer for 0.02 s"));
}

TEST_P(Ranks, AllStopAtALossThatIsNotFiniteAndKeepNoCheckpoint) {
  const Outcomes outcomes = job(2, [&](Process& own) {
    const Trainer trainer = own.trainer(own.model(), Dict::of("batch_size", 2, "shuffle", 0));
    if (own.rank == 0) trainer.add_listener(checkpoints);
    const Tensor x = own.varied({4, 3}, 1);
    x.mutable_data<float>()[11] = NAN;
    trainer.fit(
        dataset_of(own.runtime,
                   Dict::of("x", x, TN_LABELS, Tensor::filled(own.runtime, DType::int64, {4}, 1))));
  });
  EXPECT_THAT(outcomes, Each(Field(&Outcome::failure, HasSubstr("at iteration 1"))));
  EXPECT_TRUE(std::filesystem::is_empty(dir / "run"));
}

TEST_P(Ranks, MustHaveTheSameModelSettingsAndData) {
  const auto refusal = [](const Body& other) {
    return job(2,
               [&](Process& own) {
                 own.rank == 0 ? own.trainer(own.model()).fit(own.rows()) : other(own);
               })[0]
        .failure;
  };
  EXPECT_EQ(refusal([](Process& own) { own.trainer(own.model()).fit(own.rows(2)); }),
            "rank 1: it has not the same data as rank 0");
  EXPECT_THAT(refusal([](Process& own) {
                own.trainer(own.model(), Dict::of("epochs", 4)).fit(own.rows());
              }),
              HasSubstr("same settings"));
  EXPECT_THAT(refusal([](Process& own) {
                own.trainer(own.model(), Dict::of("freeze", "in")).fit(own.rows());
              }),
              HasSubstr("same weights to train"));
  EXPECT_THAT(refusal([](Process& own) {
                own.trainer(own.model(with_state), Dict::of("batch_size", 11)).fit(own.rows());
              }),
              HasSubstr("same model"));
}

}  // namespace
}  // namespace tenon::test
