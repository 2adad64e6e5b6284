// Running a model from other values than its own inputs.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

/// The model with each of the named values as an input, in place of whatever gave it, and with only
/// those of its other inputs that are still needed. A name that it lacks is passed over.
Graph fed_with(const Graph& model, std::span<const std::string> names);

}  // namespace tenon::core
