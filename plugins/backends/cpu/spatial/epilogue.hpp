// What a vector loop may do to a result before it stores it.
#pragma once

#include <limits>

#include "spatial/layout.hpp"

namespace tenon::cpu::spatial {

/// Those of a clamp. A relu has 0 and infinity.
struct Bounds {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  bool operator==(const Bounds&) const = default;
};

/// y = clamp(y + bias + residual), for a channel-blocked y. Either pointer may be null.
struct Epilogue {
  const float* bias = nullptr;      ///< [channels]
  const float* residual = nullptr;  ///< laid out as y
  Bounds bounds{};

  bool is_empty() const { return !bias && !residual && bounds == Bounds{}; }
};

}  // namespace tenon::cpu::spatial
