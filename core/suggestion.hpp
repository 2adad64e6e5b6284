// Help for a name that is misspelt.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {

/// `; did you mean "x"?` if one is near; else the names, if they are few; else nothing.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

}  // namespace tenon::core
