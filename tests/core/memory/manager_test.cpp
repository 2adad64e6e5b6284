#include <gmock/gmock.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>
#include <tenon/workspace.hpp>
#include <thread>

#include "device/device_fixture.hpp"
#include "support/failure.hpp"

namespace tenon::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using Failure = TestDevice::Failure;

class Memory : public OnEachDevice {};
TENON_ON_EACH_DEVICE(Memory);

TEST_P(Memory, ABlockIsAlignedCountedAndZeroedOnRequest) {
  copy_into(bytes_of(memory().allocate_buffer(100)),
            Tensor::filled(runtime, DType::uint8, {100}, 7));
  const tn_address address = memory().allocate(100, TN_MEMORY_ZEROED);
  EXPECT_EQ((reinterpret_cast<uintptr_t>(address.memory) + address.offset) % 64, 0);
  EXPECT_EQ(memory().usage().live, 100);
  EXPECT_THAT(bytes_of(memory().buffer_at(address)).values<int>(), Each(0));
  memory().release(address);
  EXPECT_EQ(memory().usage().live, 0);
  EXPECT_GE(memory().usage().cached, 100);
  EXPECT_GE(memory().usage().peak, 100);
}

TEST_P(Memory, ReleasingAnUnknownAddressIsAnError) {
  const tn_address address = memory().allocate(128);
  EXPECT_TRUE(fails([&] { memory().release({address.memory, 64}); }, TN_INVALID, {"not that of"}));
  memory().release(address);
  EXPECT_TRUE(fails([&] { memory().release(address); }, TN_INVALID, {"released already"}));
  EXPECT_TRUE(fails([&] { memory().allocate(0); }, TN_INVALID, {"one byte"}));
  EXPECT_TRUE(fails([&] { memory().allocate(UINT64_MAX); }, TN_OUT_OF_MEMORY, {"no device has"}));
}

TEST_P(Memory, ACopyChecksItsRangesAndMayOverlap) {
  const Tensor numbers = counting({5}, memory());
  const Buffer buffer = numbers.buffer();
  copy_bytes(buffer, 4, buffer, 0, 16);
  EXPECT_THAT(numbers.values<int>(), ElementsAre(0, 0, 1, 2, 3));
  EXPECT_TRUE(
      fails([&] { copy_bytes(buffer, 8, buffer, 0, 16); }, TN_INVALID, {"to byte 8", "20"}));
  EXPECT_TRUE(fails([&] { copy_bytes(buffer, 0, buffer, UINT64_MAX, 2); }, TN_INVALID, {"beyond"}));
  EXPECT_TRUE(fails([&] { copy_into(numbers, counting({4}, host())); }, TN_INVALID,
                    {"float32[4]", "float32[5]"}));
}

TEST_P(Memory, ZeroingAndCopyingGoThroughStrides) {
  const Tensor matrix = counting({3, 3}, memory());
  set_to_zero(Tensor::view(matrix.buffer(), 4, DType::float32, {2, 2}, {6, 1}));
  EXPECT_THAT(matrix.values<int>(), ElementsAre(0, 0, 0, 3, 4, 5, 6, 0, 0));
  copy_into(Tensor::view(matrix.buffer(), 0, DType::float32, {3, 3}, {1, 3}), matrix);
  EXPECT_THAT(matrix.values<int>(), ElementsAre(0, 3, 6, 0, 4, 0, 0, 5, 0));
}

TEST_P(Memory, AVariableIsZeroedByAssignmentAndItsValueIsNotWrittenBehindItsBack) {
  const Tensor initial = counting({3}, memory());
  const Tensor variable = Tensor::variable("w", initial);
  EXPECT_TRUE(fails([&] { set_to_zero(initial); }, TN_INVALID, {"value of a variable"}));
  EXPECT_TRUE(fails([&] { collect({initial}); }, TN_INVALID, {"cannot be collected"}));
  set_to_zero(variable);
  EXPECT_THAT(variable.values<int>(), Each(0));
  EXPECT_THAT(initial.values<int>(), ElementsAre(0, 1, 2));
  collect({initial});
}

TEST_P(Memory, CollectGivesStorageBackNowAndALaterUseIsAnError) {
  const Tensor tensor = counting({256}, memory());
  const Tensor view = Tensor::view(tensor.buffer(), 0, DType::float32, {2}, {2});
  collect({tensor, tensor});
  EXPECT_EQ(memory().usage().live, 0);
  for (const Tensor& gone : {tensor, view}) {
    EXPECT_TRUE(fails([&] { gone.to_host(); }, TN_INVALID, {"collected"}));
    EXPECT_TRUE(fails([&] { gone.address(); }, TN_INVALID, {"collected"}));
    EXPECT_TRUE(fails([&] { exp(gone).to_host(); }, TN_INVALID, {"collected"}));
  }
}

TEST_P(Memory, AScopeKnowsItsDepthAndItsPeak) {
  const Buffer before = memory().allocate_buffer(10);
  MemoryScope outer(memory());
  memory().allocate_buffer(1000);
  MemoryScope inner(memory());
  memory().allocate_buffer(200);
  EXPECT_EQ(memory().scope_depth(), 2);
  std::thread([&] { EXPECT_EQ(memory().scope_depth(), 0); }).join();
  EXPECT_EQ(inner.leave(), 210);
  EXPECT_EQ(outer.leave(), 1010);
  EXPECT_TRUE(fails([&] { check(tn_memory_scope_leave(memory().get(), nullptr)); }, TN_INVALID,
                    {"no memory scope"}));
}

TEST_P(Memory, ACollectionTrimsWhatHasBeenIdleSinceTheLastOne) {
  EXPECT_EQ(manager.gc_statistics().last_time_ms, 0);
  memory().allocate_buffer(1024);
  memory().allocate_buffer(2048);
  manager.gc();
  EXPECT_EQ(memory().usage().cached, 3072);
  memory().allocate_buffer(1024);
  manager.gc();
  EXPECT_EQ(memory().usage().cached, 1024);
  EXPECT_NEAR(manager.gc_statistics().last_time_ms / 1000.0, std::time(nullptr), 600);
}

class Manager : public WithDevice {
 protected:
  Manager() : WithDevice("test;test:id=1,bare=1,capacity=16M;reference") {}

  std::vector<bool> occasional_calls(int count) const {
    std::vector<bool> collected(count);
    for (auto&& result : collected) result = manager.gc_occasionally();
    return collected;
  }
};

TEST_F(Manager, EveryNthOccasionalCallCollectsIfTheWindowHasPassed) {
  EXPECT_EQ(manager.gc_settings().window_ms, 100);
  manager.set_gc_window(0ms);
  EXPECT_THAT(occasional_calls(10), ElementsAre(0, 0, 0, 0, 1, 0, 0, 0, 0, 1));
  manager.set_gc_frequency(2);
  EXPECT_THAT(occasional_calls(3), ElementsAre(0, 1, 0));
  manager.set_gc_window(1h);
  EXPECT_THAT(occasional_calls(4), Each(false));
  manager.set_gc_window(0ms);
  manager.set_gc_frequency(0);
  EXPECT_THAT(occasional_calls(10), Each(false));
  EXPECT_EQ(manager.gc_statistics().collections, 3);
}

TEST_F(Manager, ThePeriodicCollectionRunsOnlyOnceItIsTurnedOn) {
  host().allocate_buffer(4096);
  manager.set_gc_window(0ms);
  EXPECT_FALSE(manager.gc_settings().periodic);
  manager.set_periodic_gc(true);
  EXPECT_EQ(manager.gc_statistics().collections, 0);
  manager.set_gc_window(1ms);
  while (host().usage().cached) std::this_thread::sleep_for(1ms);
  manager.set_gc_window(24h);  // the runtime must not wait for that to end
  EXPECT_GE(manager.gc_statistics().collections, 2);
}

TEST_F(Manager, TheLoopTimeIsThatOfTheLastHundredCalls) {
  occasional_calls(3);
  manager.set_averaging(true);
  occasional_calls(1);
  EXPECT_EQ(manager.gc_statistics().average_loop_ms, 0);
  std::this_thread::sleep_for(5ms);
  occasional_calls(1);
  EXPECT_GE(manager.gc_statistics().average_loop_ms, 5);
  const auto start = std::chrono::steady_clock::now();
  occasional_calls(100);
  EXPECT_LE(manager.gc_statistics().average_loop_ms * 99ms,
            std::chrono::steady_clock::now() - start);
  manager.set_averaging(false);
  EXPECT_EQ(manager.gc_statistics().average_loop_ms, 0);
}

TEST_F(Manager, APurgeLowersTheResidentSize) {
  const auto resident = [] {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * getpagesize();
  };
  host().allocate_buffer(32 << 20, TN_MEMORY_ZEROED);
  const int64_t before = resident();
  manager.purge();
  EXPECT_EQ(host().usage().cached, 0);
  EXPECT_GT(before - resident(), 24 << 20);
}

TEST_F(Manager, PinnedMemoryIsTheDriversAndCountsAsTheHosts) {
  runtime.set_option("memory_budget", "4096");
  {
    const Buffer pinned = device().allocate_buffer(4096, TN_MEMORY_PINNED | TN_MEMORY_ZEROED);
    EXPECT_EQ(bytes_of(pinned).data<uint8_t>()[4095], 0);
    EXPECT_EQ(machine().counts().pinned_bytes, 4096);
    EXPECT_EQ(host().usage().live, 4096);
    EXPECT_EQ(device().usage().live, 0);
    EXPECT_TRUE(fails([&] { host().allocate(1); }, TN_OUT_OF_MEMORY, {"budget", "the host"}));
  }
  host().allocate_buffer(4096);
  EXPECT_EQ(machine().counts().pinned_bytes, 0);
}

TEST_F(Manager, ACopyBetweenTwoDevicesGoesThroughTheHostAndIsCounted) {
  const DeviceMemory other = manager.devices().at(2);
  constexpr int64_t count = (5 << 20) / 4;
  const Tensor source = counting({count}, device());
  const Tensor copy = source.to_device(other.get());
  const tn_bandwidth down = device().bandwidth(TN_DEVICE_TO_HOST);
  EXPECT_EQ(down.bytes, 5 << 20);
  EXPECT_EQ(down.copies, 2);
  EXPECT_GT(down.bytes_per_second, 0);
  EXPECT_EQ(other.bandwidth(TN_HOST_TO_DEVICE).bytes, 5 << 20);
  EXPECT_EQ(other.bandwidth(TN_DEVICE_TO_HOST).bytes, 0);
  EXPECT_EQ(std::memcmp(copy.to_host().data(), source.to_host().data(), 5 << 20), 0);

  device().reset_bandwidth();
  const Stream stream(device().get());
  stream.copy(source.buffer(), 0, source.buffer(), 64, 64);
  stream.finish();
  EXPECT_EQ(device().bandwidth(TN_WITHIN_DEVICE).bytes, 64);
  EXPECT_EQ(device().bandwidth(TN_DEVICE_TO_HOST).bytes_per_second, 0);
}

TEST_F(Manager, ADriverNeedsNeitherFillsNorPinnedMemory) {
  const DeviceMemory bare = manager.devices().at(2);
  EXPECT_EQ(bytes_of(bare.allocate_buffer(70000, TN_MEMORY_ZEROED)).values<int>(),
            std::vector<int>(70000));
  EXPECT_EQ(bare.allocate_buffer(8, TN_MEMORY_PINNED).device(), runtime.host());
}

TEST_F(Manager, AFullDeviceGivesUpItsCacheBeforeItRefuses) {
  const DeviceMemory small = manager.devices().at(2);
  small.allocate_buffer(14 << 20);
  const Buffer fits = small.allocate_buffer(3 << 20);
  EXPECT_TRUE(fails([&] { small.allocate(14 << 20); }, TN_OUT_OF_MEMORY, {"no room"}));
  EXPECT_EQ(small.usage().peak, 14 << 20);
}

TEST_F(Manager, AFailureArrivesWithTheNextEventAndNoFenceTakesIt) {
  const Stream stream(device().get());
  const Buffer from = host().allocate_buffer(64, TN_MEMORY_ZEROED);
  machine().fail_next(Failure::copy);
  stream.copy(Buffer::allocate(device().get(), 64, stream.get()), 0, from, 0, 64);
  device().purge();
  EXPECT_TRUE(fails([&] { stream.finish(); }, TN_DEVICE, {"a copy failed"}));
  stream.finish();
  machine().fail_next(Failure::copy);
  EXPECT_TRUE(fails([&] { counting({4}, device()); }, TN_DEVICE, {"a copy failed"}));
  EXPECT_THAT(counting({2}, device()).values<int>(), ElementsAre(0, 1));
}

TEST_F(Manager, ReleasingAContextFreesItsStreamsAndWorkspacesAlone) {
  const Workspace mine(runtime, {.name = "mine", .initial_bytes = 1024});
  const Workspace theirs(runtime, {.name = "theirs", .initial_bytes = 4096});
  std::thread([&] { const WorkspaceScope scope(theirs); }).join();
  counting({4}, device());
  {
    const WorkspaceScope scope(mine);
    EXPECT_TRUE(fails([&] { manager.release_context(); }, TN_INVALID, {"\"mine\" is still open"}));
  }
  EXPECT_EQ(machine().counts().streams, 1);
  manager.release_context();
  EXPECT_EQ(machine().counts().streams, 0);
  EXPECT_EQ(host().usage().live, 4096);
  const WorkspaceScope again(mine);
  EXPECT_EQ(host().usage().live, 5120);
}

TEST(Buffers, OutliveTheProgramsHoldOnTheirRuntime) {
  for (const uint64_t index : {0, 1}) {
    Buffer buffer;
    {
      const Runtime runtime = make_runtime({"test_device"});
      runtime.set_option("backend", "test;reference");
      const DeviceMemory memory = MemoryManager(runtime).devices().at(index);
      buffer = memory.allocate_buffer(4, TN_MEMORY_ZEROED);
    }
    Tensor collected = Tensor::view(buffer, 0, DType::int32, {}, {});
    EXPECT_EQ(Runtime(collected.runtime()).option("seed").as_int, 0);
    EXPECT_EQ(collected.item(), 0);
    collect({std::exchange(collected, {})});
    EXPECT_EQ(DeviceMemory(buffer.device()).usage().live, 0);
  }
}

}  // namespace
}  // namespace tenon::test
