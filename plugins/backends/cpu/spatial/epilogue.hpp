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

/// y = clamp(y gain + bias + residual), for a channel-blocked y. Any pointer may be null.
struct Epilogue {
  const float* bias = nullptr;      ///< [channels]
  const float* residual = nullptr;  ///< laid out as y
  Bounds bounds{};
  const float* gain = nullptr;  ///< [channels]

  bool is_empty() const { return !bias && !residual && !gain && bounds == Bounds{}; }

  /// For the part of y that starts at this channel and offset.
  Epilogue from(int64_t channel, int64_t offset) const {
    const auto moved = [](const float* start, int64_t by) { return start ? start + by : nullptr; };
    return {moved(bias, channel), moved(residual, offset), bounds, moved(gain, channel)};
  }
};

}  // namespace tenon::cpu::spatial
