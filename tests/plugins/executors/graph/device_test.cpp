#include <gmock/gmock.h>

#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>
#include <tenon/trainer.hpp>

#include "device/device_fixture.hpp"
#include "support/failure.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using Failure = TestDevice::Failure;

class GraphOnDevice : public WithDevice {
 protected:
  Tensor floats(const std::vector<float>& values) const {
    return Tensor::from(runtime, {std::ssize(values)}, values);
  }
  std::vector<float> run(const Session& session, const std::vector<float>& x) const {
    return session.run(Dict::of("x", floats(x))).at<Tensor>("y").values<float>();
  }
  Graph model(const std::function<Tensor(const Tensor&)>& forward) const {
    Trace trace(runtime);
    trace.output("y", forward(trace.input("x", floats({0, 0}))));
    return trace.finish();
  }

  struct Regression {
    explicit Regression(const GraphOnDevice& test)
        : x(test.counting({2, 128}, test.host())),
          target(test.counting({2, 128}, test.host())),
          weights(Tensor::variable("w", test.counting({128, 128}, test.host()))) {
      Trace trace(test.runtime);
      trace.output("y", matmul(trace.input("x", x), weights));
      model = trace.finish();
    }
    Trainer trainer() const { return Trainer(model, Dict::of("optimizer", "adam", "loss", "mse")); }

    Tensor x, target, weights;
    Graph model;
  };

  /// The losses of a few steps of a small network, and then its first weights.
  std::vector<double> train(const std::string& backends) const {
    runtime.set_option("backend", backends);
    runtime.set_option("log_level", "error");
    const Tensor x = sin(counting({6, 4}, host())).to_host();
    const Tensor labels = Tensor::from<int64_t>(runtime, {6}, {0, 1, 2, 2, 1, 0});
    const Tensor first = Tensor::variable("first", cos(counting({4, 5}, host())).to_host());
    const Tensor second = Tensor::variable("second", sin(counting({5, 3}, host())).to_host());
    Trace trace(runtime);
    trace.output("y", matmul(tanh(matmul(trace.input("x", x), first)), second));
    const Trainer trainer(trace.finish(), Dict::of("optimizer", "adam", "lr", 0.05));
    std::vector<double> found(4);
    for (double& loss : found) loss = trainer.step(x, labels);
    for (const double weight : first.values<double>()) found.push_back(weight);
    return found;
  }
};

TEST_F(GraphOnDevice, TrainsToTheSameBitsWhereverItsOpsRun) {
  const std::vector<double> expected = train("reference");
  EXPECT_LT(expected[3], expected[0]);
  for (const char* backends : {"test;reference", "test:declines=matmul;reference",
                               "test:declines=mul/sum/permute;test:id=1,declines=sum;reference"}) {
    EXPECT_EQ(train(backends), expected) << backends;
    EXPECT_GT(machine().counts().launches, 0);
    EXPECT_EQ(machine().counts().faults, 0);
  }
}

TEST_F(GraphOnDevice, ASteadyRunMovesOnlyItsInputAndOutputAndAllocatesNothing) {
  const Tensor w = Tensor::variable("w", floats({10, 20}));
  const Session session(model([&](const Tensor& x) { return cumsum(x * w, 0) + x; }));
  run(session, {0, 0});
  device().reset_bandwidth();
  const uint64_t allocations = machine().counts().allocations;
  EXPECT_THAT(run(session, {1, 2}), ElementsAre(11, 52));
  EXPECT_EQ(device().bandwidth(TN_HOST_TO_DEVICE).bytes, 8);
  EXPECT_EQ(device().bandwidth(TN_DEVICE_TO_HOST).bytes, 8);
  EXPECT_EQ(machine().counts().allocations, allocations);
}

TEST_F(GraphOnDevice, WeightsAndTheOptimizersStateStayThereBetweenSteps) {
  const Regression task(*this);
  const Trainer trainer = task.trainer();
  trainer.step(task.x, task.target);
  device().reset_bandwidth();
  const uint64_t allocations = machine().counts().allocations;
  trainer.step(task.x, task.target);
  // The batch, the rate and the step's number; then the loss.
  EXPECT_EQ(device().bandwidth(TN_HOST_TO_DEVICE).bytes,
            task.x.bytes() + task.target.bytes() + 4 + 8);
  EXPECT_EQ(device().bandwidth(TN_DEVICE_TO_HOST).bytes, 4);
  EXPECT_EQ(machine().counts().allocations, allocations);

  const Session session(task.model);
  device().reset_bandwidth();
  session.run(Dict::of("x", task.x));
  EXPECT_EQ(device().bandwidth(TN_HOST_TO_DEVICE).bytes, task.x.bytes());
  EXPECT_EQ(task.weights.device(), device().get());
}

TEST_F(GraphOnDevice, TheBudgetThatItNamesHoldsTheWeightsToo) {
  const auto train_within = [&](uint64_t budget) {
    runtime.set_option("memory_budget", cat(budget));
    const Regression task(*this);
    const Trainer trainer = task.trainer();
    for (int step = 0; step < 2; ++step) trainer.step(task.x, task.target);
    return task.weights.values<float>();
  };
  uint64_t least = 0;
  try {
    train_within(100 << 10);
  } catch (const Error& error) {
    const std::string message = error.what();
    least = std::stoull(message.substr(message.find("at least ") + 9));
  }
  EXPECT_GT(least, 3 * 128 * 128 * sizeof(float));
  const std::vector<float> weights = train_within(least);
  EXPECT_LE(device().usage().peak, least);
  EXPECT_EQ(weights, train_within(1 << 30));
}

TEST_F(GraphOnDevice, AnInputThatLiesThereIsUsedThere) {
  const Session session(model([&](const Tensor& x) { return cumsum(x, 0); }));
  EXPECT_THAT(run(session, {1, 2}), ElementsAre(1, 3));
  const Tensor x = floats({3, 4}).to_device(device().get());
  device().reset_bandwidth();
  EXPECT_THAT(session.run(Dict::of("x", x)).at<Tensor>("y").values<float>(), ElementsAre(3, 7));
  EXPECT_EQ(device().bandwidth(TN_HOST_TO_DEVICE).bytes, 0);
  EXPECT_EQ(device().bandwidth(TN_DEVICE_TO_HOST).bytes, 8);
}

TEST_F(GraphOnDevice, AFailureOnTheDeviceEndsThatRunAloneAndChangesNoVariable) {
  const Tensor total = Tensor::variable("total", floats({0, 0}));
  const Session session(model([&](const Tensor& x) {
    total.assign(total + cumsum(x, 0));
    return neg(x);
  }));
  run(session, {1, 1});
  for (const Failure failure : {Failure::launch, Failure::kernel, Failure::copy}) {
    machine().fail_next(failure, failure == Failure::copy ? "" : "cumsum");
    EXPECT_TRUE(fails(
        [&] {
          run(session, {5, 5});
        },
        TN_DEVICE, {"test device", failure == Failure::copy ? "copy" : "cumsum"}));
    EXPECT_EQ(machine().counts().pending, 0);
    EXPECT_THAT(total.values<float>(), ElementsAre(1, 2));
  }
  EXPECT_THAT(run(session, {2, 2}), ElementsAre(-2, -2));
  EXPECT_THAT(total.values<float>(), ElementsAre(3, 6));
}

}  // namespace
}  // namespace tenon::test
