// Fixtures for tests of memory: with the test device at hand, and on it and the host in turn.
#pragma once

#include <gtest/gtest.h>

#include <numeric>
#include <tenon/memory_manager.hpp>

#include "device/test_device.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

/// The device works only when it is waited for, and must never have been given freed memory.
class WithDevice : public testing::Test {
 protected:
  explicit WithDevice(const std::string& backends = "test;reference") {
    runtime.set_option("backend", backends);
    test_device(runtime).set_pace(TestDevice::Pace::when_waited);
  }
  ~WithDevice() override { EXPECT_EQ(machine().counts().faults, 0); }

  TestDevice& machine() const { return test_device(runtime); }
  DeviceMemory host() const { return manager.host(); }
  DeviceMemory device() const { return manager.devices().at(1); }

  /// 0, 1, 2 and so on, in ordinary memory.
  Tensor counting(const Shape& shape, DeviceMemory where) const {
    std::vector<float> values(element_count(shape));
    std::iota(values.begin(), values.end(), 0);
    return Tensor::from(runtime, shape, values).to_device(where.get());
  }

  static Tensor bytes_of(const Buffer& buffer) {
    return Tensor::view(buffer, 0, DType::uint8, {static_cast<int64_t>(buffer.size())}, {1});
  }

  Runtime runtime = make_runtime({"test_device"});
  MemoryManager manager{runtime};
};

class OnEachDevice : public WithDevice, public testing::WithParamInterface<std::string> {
 protected:
  DeviceMemory memory() const { return GetParam() == "host" ? host() : device(); }
};

}  // namespace tenon::test

#define TENON_ON_EACH_DEVICE(suite)                                      \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("host", "device"), \
                           [](const auto& where) { return where.param; })
