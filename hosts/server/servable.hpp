// Which graphs a server takes.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::serving {

/// Refuses a model that keeps state, or whose outputs need an op that no plugin here declares: it
/// would count as ready, perhaps in place of one that works, and then fail every request.
void check_servable(const Graph& model);

}  // namespace tenon::serving
