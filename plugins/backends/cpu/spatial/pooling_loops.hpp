// The vector loops of pooling, each on one plane of channel-blocked tensors.
#pragma once

#include "machine.hpp"
#include "spatial/axes.hpp"
#include "spatial/layout.hpp"

namespace tenon::cpu::spatial {

struct Pool {
  Axes axes;
  std::vector<int64_t> offsets{};  ///< in x, from a window's first tap to each of them
  bool count_padding = false;      ///< of an average
  bool wide_positions = false;     ///< int32, not uint8
};

/// `rows` count along depth and height of y.
struct PoolingLoops {
  /// `positions` may be null.
  void (*max)(const Pool& pool, Channels channels, Range rows, const float* x, float* y,
              void* positions);
  void (*max_backward)(const Pool& pool, const float* dy, const void* positions, float* dx);
  void (*average)(const Pool& pool, Range rows, const float* x, float* y);
  void (*average_backward)(const Pool& pool, const float* dy, float* dx);
};

const PoolingLoops& pooling_loops(Isa isa);

}  // namespace tenon::cpu::spatial
