// The fixture of tests that are written as a program would be, without naming a runtime.
#pragma once

#include <gmock/gmock.h>

#include <tenon/current_runtime.hpp>
#include <tenon/eager.hpp>

#include "support/failure.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

class LibraryTest : public testing::Test {
 protected:
  explicit LibraryTest(const std::vector<std::string>& plugins = {})
      : runtime(make_runtime(plugins)) {
    runtime.set_option("async_level", "2");  // as in a program
  }

  /// Once all that was issued has finished.
  uint64_t live_bytes() const {
    wait(runtime);
    return runtime.memory_usage().live;
  }

  Runtime runtime;
  RuntimeScope scope{runtime};
};

/// EXPECT_TRUE(holds(tensor, {1, 2, 3})), whatever its shape.
inline testing::AssertionResult holds(const Tensor& tensor, const std::vector<double>& expected,
                                      double tolerance = 1e-5) {
  if (!tensor) return testing::AssertionFailure() << "there is no tensor";
  const std::vector<double> found = tensor.values<double>();
  if (std::equal(found.begin(), found.end(), expected.begin(), expected.end(),
                 [&](double a, double b) { return std::abs(a - b) <= tolerance; }))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << cat("it holds ", found, ", not ", expected);
}

}  // namespace tenon::test
