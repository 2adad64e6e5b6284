// Opening a plugin's file.
#pragma once

#include <tenon/c/plugin.h>

#include <string>

namespace tenon::core {

/// Loads the library for good and calls its entry point. Fails with the reason to skip it.
tn_plugin open_plugin(const std::string& absolute_path);

}  // namespace tenon::core
