// A runtime for eager ops, on a backend of the host or on the test device.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <tenon/eager.hpp>
#include <tenon/ops.hpp>

#include "device/test_device.hpp"
#include "support/failure.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

using testing::Each;
using testing::ElementsAre;

inline constexpr const char* on_device = "test;reference";
/// Too many elements for host compute.
inline constexpr int64_t large = 8192;
inline constexpr int64_t large_bytes = large * 4;

class EagerTest : public testing::Test {
 protected:
  explicit EagerTest(const char* backend = "reference") {
    set("backend", backend);
    set("async_level", 2);
  }

  template <class Setting>
  void set(const char* option, const Setting& value) const {
    runtime.set_option(option, cat(value));
  }
  int64_t figure(const char* name) const { return eager_figures(runtime).at<int64_t>(name); }

  /// Of the device of the first backend, once all has run.
  tn_memory_usage usage() const {
    wait(runtime);
    auto usage = sized<tn_memory_usage>();
    tn_device_usage(backend_at(runtime).device, &usage);
    return usage;
  }

  Tensor floats(const std::vector<float>& values) const {
    return Tensor::from(runtime, {std::ssize(values)}, values);
  }
  Tensor filled(double value, int64_t count = large) const {
    return Tensor::filled(runtime, DType::float32, {count}, value);
  }
  Tensor index(int64_t value) const { return Tensor::from<int64_t>(runtime, {1}, {value}); }
  /// Small numbers without a pattern.
  Tensor noise(const Shape& shape, int64_t seed) const {
    std::vector<double> values(element_count(shape));
    for (int64_t at = 0; at < std::ssize(values); ++at) values[at] = std::sin(at * at + seed) / 4;
    return Tensor::from(runtime, shape, values, DType::float32);
  }
  Tensor custom(const char* op, const Tensor& x) const {
    return issue(runtime, find_op(runtime, op, "test"), {&x, 1}, {}, 1)[0];
  }

  Runtime runtime = make_runtime({"custom_ops", "partial_backend", "test_device"});
};

class OnEachBackend : public EagerTest, public testing::WithParamInterface<const char*> {
 protected:
  OnEachBackend() : EagerTest(GetParam()) {}
};

inline auto each_backend() {
  std::vector<const char*> backends{"reference", on_device};
  if (TENON_HAS_CPU) backends.push_back("cpu");
  return testing::ValuesIn(backends);
}

inline std::string backend_name(const testing::TestParamInfo<const char*>& info) {
  return std::string_view(info.param) == on_device ? "device" : info.param;
}

}  // namespace tenon::test
