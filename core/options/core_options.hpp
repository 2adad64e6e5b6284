// The options that every runtime has.
#pragma once

#include "options/registry.hpp"

namespace tenon::core {

/// Fails if the environment gives one a bad value.
void declare_core_options(OptionRegistry& registry);

}  // namespace tenon::core
