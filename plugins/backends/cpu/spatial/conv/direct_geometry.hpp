// What the direct kernels read, and for which results.
#pragma once

#include "spatial/conv/convolution.hpp"
#include "spatial/conv/patches.hpp"

namespace tenon::cpu::spatial {

/// No box has more places.
inline constexpr int64_t largest_box = 864;

/// The results that are computed alike. The forward pass has one phase. The gradient of x has one
/// for each remainder of a pixel by the stride, since each is met by other taps.
struct Phase {
  Quad start;                  ///< its first result
  Quad places;                 ///< how many it has
  std::vector<int32_t> taps;   ///< of a filter, by number
  std::vector<int32_t> depth;  ///< offsets in a patch, for each channel and then each tap
  int64_t weights_before = 0;  ///< the depths of the earlier phases together
};

/// Patches are taken from `in`, for results in `out`: x and y, but the other way round for the
/// gradient of x. A slice is a group, or in a depthwise layer a block of channels.
struct DirectGeometry {
  DirectGeometry(const Machine& machine, const Convolution& conv);

  /// Whether offsets within a box fit in 32 bits, and the phases are few enough to list.
  bool is_addressable() const;
  std::vector<Phase> phases() const;

  bool is_swapped;
  bool is_depthwise;
  Axes axes;
  Blocked in;  ///< its block is 1 if it is read row-major
  Blocked out;
  int64_t slices;
  int64_t slice_blocks;    ///< of out
  int64_t slice_channels;  ///< of in, that a result is summed over
  Sweep sweep;
  int64_t box_places;
  Patches patches;
  Quad out_extents;
  Quad out_stride;  ///< from one place of a phase to the next, in pixels
};

}  // namespace tenon::cpu::spatial
