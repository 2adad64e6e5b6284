#include <future>
#include <tenon/memory_manager.hpp>

#include "fixture.hpp"

namespace tenon::test {
namespace {

using Pace = TestDevice::Pace;
using Failure = TestDevice::Failure;

class EagerOnDevice : public EagerTest {
 protected:
  EagerOnDevice() : EagerTest("test:declines=cumsum;reference") {
    device.set_pace(Pace::when_waited);
  }
  void TearDown() override { EXPECT_EQ(device.counts().faults, 0); }

  uint64_t moved(tn_direction direction) const { return memory.bandwidth(direction).bytes; }

  TestDevice& device = test_device(runtime);
  DeviceMemory memory{backend_at(runtime).device};
};

TEST_F(EagerOnDevice, ValuesStayThereUntilTheyAreRead) {
  const Tensor variable = Tensor::variable("v", filled(1).to_device(memory.get()));
  for (int step = 0; step < 4; ++step) variable.assign(variable + variable);
  wait(runtime);
  EXPECT_EQ(variable.device(), memory.get());
  EXPECT_EQ(moved(TN_HOST_TO_DEVICE), large_bytes);
  EXPECT_EQ(moved(TN_DEVICE_TO_HOST), 0);
  EXPECT_THAT(variable.values<float>(), Each(16));
  EXPECT_EQ(moved(TN_DEVICE_TO_HOST), large_bytes);
}

TEST_F(EagerOnDevice, WhatItDeclinesRunsOnTheHostBetweenCopies) {
  set("log_level", "error");
  const Tensor counted = cumsum(-filled(1), 0);
  EXPECT_EQ(counted.device(), runtime.host());
  EXPECT_EQ(narrow(-counted, 0, large - 1, 1).item(), large);
}

TEST_F(EagerOnDevice, TwoDevicesShareAChain) {
  set("backend", "test:declines=mul;test:id=2;reference");
  const Tensor first = transpose(reshape(-filled(3), {2, -1}));
  const Tensor second = first * first;
  EXPECT_NE(first.device(), second.device());
  EXPECT_THAT((second + first).values<float>(), Each(6));
}

TEST_F(EagerOnDevice, CallsReturnAndTheHostComputesWhileItIsStopped) {
  device.set_pace(Pace::stopped);
  const Tensor late = filled(1) + 1;
  EXPECT_THAT((floats({1, 2}) * 3).values<float>(), ElementsAre(3, 6));
  EXPECT_EQ(device.counts().host_waits, 0);
  device.set_pace(Pace::late);
  EXPECT_THAT(late.values<float>(), Each(2));
}

TEST_F(EagerOnDevice, TheQueueIsBounded) {
  set("interpreter", "eager:queue=4");
  device.set_pace(Pace::stopped);
  std::atomic<int> issued = 0;
  auto caller = std::async(std::launch::async, [&] {
    Tensor x = filled(1);
    for (; issued < 200; ++issued) x = -x;
    return x.values<float>();
  });
  while (device.counts().host_waits == 0) std::this_thread::yield();
  EXPECT_LE(issued, device.counts().launches + 5);
  EXPECT_LT(issued, 200);
  device.set_pace(Pace::when_waited);
  EXPECT_THAT(caller.get(), Each(1));
}

TEST_F(EagerOnDevice, ALateFailurePoisonsWhatWasLaunchedOnTopOfItAndNothingElse) {
  for (const Failure failure : {Failure::kernel, Failure::launch}) {
    device.fail_next(failure, "sqrt");
    const Tensor before = filled(3) + 1;
    const Tensor dependant = -sqrt(before);
    const Tensor after = -before;
    EXPECT_THAT(after.values<float>(), Each(-4));
    EXPECT_TRUE(fails([&] { dependant.to_host(); }, TN_DEVICE, {"sqrt: "}));
    EXPECT_THAT(sqrt(before).values<float>(), Each(2));
  }
}

TEST_F(EagerOnDevice, AFailedCopyIsReportedAndMayBeTriedAgain) {
  const Tensor x = -filled(1);
  wait(x);
  device.fail_next(Failure::copy);
  EXPECT_TRUE(fails([&] { x.to_host(); }, TN_DEVICE, {"copy"}));
  EXPECT_THAT(x.values<float>(), Each(-1));
}

TEST_F(EagerOnDevice, OnlyLevelZeroGivesItsErrorsAtTheCall) {
  set("async_level", 1);
  device.fail_next(Failure::kernel);
  const Tensor bad = -filled(1);
  EXPECT_TRUE(fails([&] { wait(runtime); }, TN_DEVICE, {"neg"}));
  set("async_level", 0);
  device.fail_next(Failure::kernel);
  EXPECT_TRUE(fails([&] { -filled(1); }, TN_DEVICE, {"neg"}));
}

TEST_F(EagerOnDevice, WithoutAThresholdItEvictsOnlyOnceTheDeviceIsFull) {
  set("backend", "test:capacity=256K;reference");
  set("enable_dtr_auto_drop", 1);
  set("dtr_evictee_minimum_size", 1024);
  Tensors chain{filled(0)};
  for (int step = 1; step <= 20; ++step) {
    chain.push_back(chain.back() + 1);
    EXPECT_TRUE(step > 4 || figure("evictions") == 0);
  }
  for (int step = 20; step > 0; --step) EXPECT_THAT(chain[step].values<float>(), Each(step));
  EXPECT_GT(figure("recomputed_ops"), 0);
}

}  // namespace
}  // namespace tenon::test
