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
