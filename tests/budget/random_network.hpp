// Small networks of random shape: branches, views, dropout, batch norm and shared weights.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::test {

struct RandomNetwork {
  /// The same for the same seed.
  RandomNetwork(RuntimeRef runtime, uint64_t seed);

  Graph model;
  Tensors variables;  ///< running statistics included
  Dict columns;       ///< "x" and "labels"
  Dict settings;      ///< for a trainer: two epochs, each ending in a short batch
};

}  // namespace tenon::test
