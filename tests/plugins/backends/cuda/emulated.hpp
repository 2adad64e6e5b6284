// A fixture for tests on the emulation.
#pragma once

#include <gmock/gmock.h>

#include "emulation/emulation.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

/// A test breaks none of the libraries' rules, and gives back all that it took from them.
class OnEmulation : public testing::Test {
 protected:
  ~OnEmulation() override {
    EXPECT_EQ(emulation::counts().violations, before.violations);
    EXPECT_EQ(emulation::counts().objects, before.objects);
  }

  static Runtime start(const std::string& backend = "cuda", std::vector<std::string> plugins = {}) {
    plugins.emplace_back("cuda_emulated");
    Runtime runtime = make_runtime(plugins);
    runtime.set_option("backend", backend);
    return runtime;
  }

  const emulation::Counts before = emulation::counts();
};

}  // namespace tenon::test
