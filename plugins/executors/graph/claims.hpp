// Sharing out a graph's nodes among the backends.
#pragma once

#include <tenon/graph.hpp>

#include "backends.hpp"

namespace tenon::planner {

struct Claim {
  const ChosenBackend* backend;  ///< null for an observation
  std::vector<NodeId> nodes;     ///< ascending
};

struct ClaimedGraph {
  Graph graph;                ///< lowered as far as was needed
  std::vector<Claim> claims;  ///< in an order in which they can run
};

/// Fails, naming them all, if there are ops that no backend takes and that cannot be lowered.
ClaimedGraph claim_all(Graph specialized, const Backends& backends);

}  // namespace tenon::planner
