// A runtime with the plugins of this build, and none that the machine may have.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <tenon/runtime.hpp>

namespace tenon::test {

/// `extra` names plugins that were built for the tests, without their ending.
inline Runtime make_runtime(const std::vector<std::string>& extra = {}) {
  PluginSearch search{.dirs = {TENON_BUNDLED_PLUGINS}, .only_listed = true};
  for (const std::string& name : extra)
    search.files.push_back(cat(TENON_TEST_PLUGINS "/", name, ".so"));
  // See tenon_test_on_device().
  if (std::string_view(or_empty(std::getenv("TENON_BACKEND"))).starts_with("test") &&
      std::find(extra.begin(), extra.end(), "test_device") == extra.end())
    search.files.emplace_back(TENON_TEST_PLUGINS "/test_device.so");
  Runtime runtime(search);
  runtime.set_option("log_level", "warning");
  runtime.set_option("async_level", "0");  // so that a call that is wrong throws
  return runtime;
}

}  // namespace tenon::test
