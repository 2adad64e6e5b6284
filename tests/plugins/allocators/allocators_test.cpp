#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "device/device_fixture.hpp"
#include "support/failure.hpp"

namespace tenon::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class Allocators : public WithDevice,
                   public testing::WithParamInterface<std::tuple<std::string, std::string>> {
 protected:
  Allocators() { runtime.set_option("allocator", std::get<0>(GetParam())); }
  DeviceMemory memory() const { return std::get<1>(GetParam()) == "host" ? host() : device(); }
};
INSTANTIATE_TEST_SUITE_P(Each, Allocators,
                         testing::Combine(testing::Values("caching", "system", "guard"),
                                          testing::Values("host", "device")),
                         [](const auto& pair) {
                           return cat(std::get<0>(pair.param), "_on_", std::get<1>(pair.param));
                         });

TEST_P(Allocators, BuffersFitABudgetOfTheirFootprintsWhateverIsCached) {
  const std::vector<uint64_t> sizes{1, 1000, 70'000, 300'001};
  uint64_t budget = 0;
  for (const uint64_t bytes : sizes) budget += memory().footprint(bytes);
  runtime.set_option("memory_budget", cat(budget));
  EXPECT_EQ(memory().budget(), budget);
  for (const uint64_t bytes : {320'000, 500, 9000}) memory().allocate_buffer(bytes);

  std::vector<Buffer> held;
  for (auto bytes = sizes.rbegin(); bytes != sizes.rend(); ++bytes) {
    const tn_address address = held.emplace_back(memory().allocate_buffer(*bytes)).address();
    EXPECT_EQ((reinterpret_cast<uintptr_t>(address.memory) + address.offset) % TN_ALIGNMENT, 0);
  }
  EXPECT_TRUE(fails([&] { memory().allocate(1); }, TN_OUT_OF_MEMORY, {"memory budget"}));
  EXPECT_EQ(memory().usage().peak, budget);
  held.clear();
  memory().purge();
  EXPECT_EQ(memory().usage().live + memory().usage().cached, 0);
}

TEST_P(Allocators, AFreedBlockIsLeftAloneUntilItsStreamHasFinishedWithIt) {
  const Stream first(device().get());
  const Stream second(device().get());
  const Buffer zeros = device().allocate_buffer(64, TN_MEMORY_ZEROED);
  const Tensor numbers = counting({16}, device());
  for (tn_stream* next : {first.get(), second.get(), static_cast<tn_stream*>(nullptr)}) {
    const Buffer result = device().allocate_buffer(64);
    {
      const Buffer between = Buffer::allocate(memory().get(), 64, first.get());
      first.copy(between, 0, numbers.buffer(), 0, 64);
      first.copy(result, 0, between, 0, 64);
    }
    const Buffer reused = Buffer::allocate(memory().get(), 64, next);
    if (next) Stream(next).copy(reused, 0, zeros, 0, 64);
    if (!next || memory().get() == runtime.host()) copy_bytes(reused, 0, zeros, 0, 64);
    second.finish();
    first.finish();
    EXPECT_EQ(bytes_of(result).values<int>(), bytes_of(numbers.buffer()).values<int>());
  }
}

TEST_P(Allocators, ThreadsThatTogetherFitTheBudgetAreNeverRefused) {
  constexpr int thread_count = 4;
  constexpr uint64_t largest = 8192;
  runtime.set_option("memory_budget", cat(thread_count * memory().footprint(largest)));
  tn_device* where = memory().get();
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (int id = 0; id < thread_count; ++id) {
    threads.emplace_back([=] {
      std::minstd_rand random(id + 1);
      for (int round = 0; round < 200; ++round)
        EXPECT_NO_THROW(Buffer::allocate(where, largest - random() % (largest / 2)));
    });
  }
}

class Caching : public OnEachDevice {};
TENON_ON_EACH_DEVICE(Caching);

TEST_P(Caching, AFreedBlockServesTheNextRequestOfAboutItsSize) {
  for (const auto& [bytes, near] : {std::pair{1000, 990}, std::pair{1'100'000, 1'050'000}}) {
    const void* first = memory().allocate_buffer(bytes).address().memory;
    const Buffer second = memory().allocate_buffer(near);
    EXPECT_EQ(second.address().memory, first);
    EXPECT_NE(memory().allocate_buffer(near).address().memory, first);
  }
  memory().purge();
  EXPECT_EQ(memory().usage().cached, 0);
}

TEST_P(Caching, ThousandsOfSizesDoNotPileUp) {
  constexpr uint64_t largest = 1 << 20;
  std::minstd_rand random(1);
  tn_device* where = memory().get();
  for (int round = 0; round < (GetParam() == "host" ? 5000 : 50); ++round)
    Buffer::allocate(where, 1 + (random() % largest >> random() % 12));
  EXPECT_LE(memory().usage().peak, largest + largest / 4);
}

TEST_P(Caching, ReuseOnADeviceDoesNotMakeTheHostWait) {
  const Stream first(device().get());
  const Stream second(device().get());
  const Buffer source = memory().allocate_buffer(128, TN_MEMORY_ZEROED);
  const uint64_t waits = machine().counts().host_waits;
  const uint64_t allocations = machine().counts().allocations;
  for (const Stream& stream : {first, first, second, first})
    stream.copy(Buffer::allocate(device().get(), 64, stream.get()), 0, source, 0, 64);
  EXPECT_EQ(machine().counts().host_waits, waits);
  EXPECT_EQ(machine().counts().allocations, allocations + 1);
  first.finish();
  EXPECT_EQ(machine().counts().pending, 0);
}

class Guard : public OnEachDevice {
 protected:
  Guard() { runtime.set_option("allocator", "guard"); }

  void scribble(tn_address address, int64_t offset) const {
    if (GetParam() == "host") {
      host_pointer(address)[offset] = {};
    } else {
      check(tn_raw_fill(memory().get(), {address.memory, address.offset + offset}, 0, 1));
    }
  }

  template <class Misuse>
  void expect_finding(Misuse misuse, const std::string& finding) const {
    testing::internal::CaptureStderr();
    misuse();
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(finding));
    EXPECT_TRUE(fails([&] { memory().allocate(1); }, TN_INTERNAL, {finding}));
  }
};
TENON_ON_EACH_DEVICE(Guard);

TEST_P(Guard, FindsAWriteBeyondEitherEndOfABlock) {
  expect_finding([&] { scribble(memory().allocate_buffer(10).address(), 10); },
                 "block 1 of 10 bytes was written beyond its end, at byte 10");
  const Buffer live = memory().allocate_buffer(10);
  scribble(live.address(), -1);
  expect_finding([&] { manager.gc(); }, "block 2 of 10 bytes was written before its start");
}

TEST_P(Guard, FindsAWriteAfterAFree) {
  const tn_address freed = memory().allocate_buffer(100).address();
  scribble(freed, 42);
  expect_finding([&] { memory().purge(); }, "written after it was freed, at byte 42");
}

TEST_P(Guard, MemoryThatWasNeverSetReadsAsNaN) {
  const Tensor unset = Tensor::view(memory().allocate_buffer(8), 0, DType::float32, {2}, {1});
  EXPECT_THAT(unset.values<float>(), Each(testing::IsNan()));
}

TEST_P(Guard, ListsWhatOutlivesAScope) {
  runtime.set_option("log_level", "info");
  const Buffer earlier = memory().allocate_buffer(1);
  MemoryScope scope(memory());
  memory().allocate_buffer(2);
  const Buffer kept = memory().allocate_buffer(30);
  testing::internal::CaptureStderr();
  scope.leave();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("30 bytes in 1 block\n  block 3 of 30 bytes"));
}

TEST(GuardDeathTest, ListsLeaksWhenTheProcessEnds) {
  const auto leak = [] {
    const Runtime runtime = make_runtime();
    runtime.set_option("allocator", "guard");
    DeviceMemory(runtime.host()).allocate(123);
    std::exit(0);
  };
  EXPECT_EXIT(leak(), testing::ExitedWithCode(0), "guard: leaked, on host: 123 bytes in 1 block");
}

}  // namespace
}  // namespace tenon::test
