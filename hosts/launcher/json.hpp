// What --json prints.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <tenon/dict.hpp>

namespace tenon::launcher {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 are replaced, and numbers that are not finite become null.
void print_json(const Json& json);
/// The single numbers that it holds, as an object.
void print_json(const Dict& figures);

}  // namespace tenon::launcher
