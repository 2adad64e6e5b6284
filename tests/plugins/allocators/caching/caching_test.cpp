#include <gtest/gtest.h>

#include <tenon/memory.hpp>

#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

TEST(Caching, AFreedBlockServesTheNextRequestOfAboutItsSize) {
  const Runtime runtime = make_runtime();
  const void* first = Buffer::allocate(runtime.host(), 1000).address().memory;
  const Buffer second = Buffer::allocate(runtime.host(), 990);
  EXPECT_EQ(second.address().memory, first);
  EXPECT_NE(Buffer::allocate(runtime.host(), 990).address().memory, first);
}

TEST(Caching, EverChangingSizesDoNotPileUp) {
  const Runtime runtime = make_runtime();
  constexpr uint64_t largest = 1 << 20;
  for (uint64_t bytes = 4096; bytes <= largest; bytes += 4096)
    Buffer::allocate(runtime.host(), bytes);
  EXPECT_LE(runtime.memory_usage().peak, 2 * largest);
}

}  // namespace
}  // namespace tenon::test
