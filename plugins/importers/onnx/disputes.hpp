// In a few uses of a few ops, ONNX's specification and its test suite give different results. Such
// a use is computed by the specification once it is known that the model means that, and is else
// refused, so that it is never silently wrong.
#pragma once

#include <string_view>
#include <tenon/builder.hpp>

namespace tenon::onnx {

/// The option with which the user says so.
inline constexpr const char* specification_option = "by_specification";

bool has_disputed_uses(std::string_view domain, std::string_view op);

/// Whether the tool that wrote a model is known to mean the specification.
bool follows_specification(std::string_view producer);

/// For a rule that has met such a use. Fails unless the node has the attribute `by_specification`.
void expect_specification(const Call& call, std::string_view use);

}  // namespace tenon::onnx
