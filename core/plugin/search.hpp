// Where plugins are looked for.
#pragma once

#include <tenon/runtime.hpp>

namespace tenon::core {

/// Absolute paths in the order of the search, each file once. Fails if a file or folder that the
/// configuration names does not exist.
std::vector<std::string> find_plugin_files(RuntimeRef runtime, const tn_runtime_config& config);

}  // namespace tenon::core
