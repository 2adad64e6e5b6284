// What expect_backends_agree() covers. A program may change it before its first test.
#pragma once

#include <tenon/runtime.hpp>

namespace tenon::test {

struct HarnessScope {
  PluginSearch plugins{.dirs = {TENON_BUNDLED_PLUGINS}, .only_listed = true};
  /// Specs. Empty: every backend that this machine can run.
  std::vector<std::string> backends{};
  /// For slow tools: each type with plain inputs, and float32 with sliced ones and with gradients.
  bool is_brief = false;
};

HarnessScope& harness_scope();

}  // namespace tenon::test
