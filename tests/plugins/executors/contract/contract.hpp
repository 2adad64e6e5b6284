// The tests that every executor must pass:
//
//   INSTANTIATE_TEST_SUITE_P(Mine, ExecutorContract,
//                            testing::Values(ExecutorUnderTest{[] { return std::string("mine");
//                            }}));
#pragma once

#include <gtest/gtest.h>

#include <tenon/session.hpp>

#include "support/test_runtime.hpp"

namespace tenon::test {

struct ExecutorUnderTest {
  /// Called as each test begins, so it may start a server.
  std::string (*spec)();
  ExecutorType type = ExecutorType::local;
};

class ExecutorContract : public testing::TestWithParam<ExecutorUnderTest> {
 protected:
  ExecutorContract() { runtime.set_option("executor", GetParam().spec()); }

  Tensor floats(const Shape& shape, const std::vector<float>& values) const {
    return Tensor::from(runtime, shape, values);
  }
  /// A run's inputs: x, with one row.
  Dict row(const std::vector<float>& values) const {
    return Dict::of("x", floats({1, std::ssize(values)}, values));
  }

  /// product = x w; sum = product + b; y = relu(sum). w is `scale` times [[1, 2], [3, 4]], and b is
  /// `scale` times [-5, 0].
  Graph layer(float scale = 1) const;
  /// y = x, by way of so many products that a run on many rows takes seconds.
  Graph long_chain() const;
  Dict rows_for_chain(int64_t count) const;

  Runtime runtime = make_runtime();
};

}  // namespace tenon::test
