// A runtime with the plugins of this build, and none that the machine may have.
#pragma once

#include <tenon/runtime.hpp>

namespace tenon::test {

/// `extra` names plugins that were built for the tests, without their ending.
inline Runtime make_runtime(const std::vector<std::string>& extra = {}) {
  PluginSearch search{.dirs = {TENON_BUNDLED_PLUGINS}, .only_listed = true};
  for (const std::string& name : extra)
    search.files.push_back(cat(TENON_TEST_PLUGINS "/", name, ".so"));
  Runtime runtime(search);
  runtime.set_option("log_level", "warning");
  return runtime;
}

}  // namespace tenon::test
