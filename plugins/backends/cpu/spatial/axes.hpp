// A window's movement along exactly three spatial axes, of which the first may be mere 1s.
#pragma once

#include <array>
#include <tenon/ops/spatial.hpp>

#include "parallel.hpp"

namespace tenon::cpu::spatial {

struct Axis {
  int64_t extent = 1;  ///< of x
  int64_t places = 1;  ///< of the window, and so the extent of y
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  ///< the padding

  /// Where in x a tap of the window falls. It is padding if that is outside.
  int64_t at(int64_t place, int64_t tap) const { return place * stride + tap * dilation - before; }

  /// The taps that are not padding.
  Range taps(int64_t place) const {
    const int64_t start = at(place, 0);
    const int64_t end = at(place, kernel - 1) < extent
                            ? kernel
                            : ceil_div(std::max<int64_t>(extent - start, 0), dilation);
    return {start >= 0 ? 0 : std::min(ceil_div(-start, dilation), end), end};
  }
};

/// Depth, height and width.
using Axes = std::array<Axis, 3>;

inline bool fits_axes(ShapeView x) { return x.size() >= 3 && x.size() <= 5; }

inline Axes make_axes(ShapeView x, ShapeView y, const Window& window) {
  Axes axes;
  const size_t count = window.kernel.size();
  for (size_t axis = 0; axis < count; ++axis) {
    axes[axes.size() - count + axis] = {x[2 + axis],
                                        y[2 + axis],
                                        window.kernel[axis],
                                        window.strides[axis],
                                        window.dilations[axis],
                                        window.pads_before[axis]};
  }
  return axes;
}

/// From a window's first tap to each of them in turn, in an image whose pixels are `step` apart.
inline std::vector<int64_t> tap_offsets(const Axes& axes, int64_t height, int64_t width,
                                        int64_t step) {
  std::vector<int64_t> offsets;
  for (int64_t layer = 0; layer < axes[0].kernel; ++layer) {
    for (int64_t row = 0; row < axes[1].kernel; ++row) {
      const int64_t line = (layer * axes[0].dilation * height + row * axes[1].dilation) * width;
      for (int64_t column = 0; column < axes[2].kernel; ++column) {
        offsets.push_back((line + column * axes[2].dilation) * step);
      }
    }
  }
  return offsets;
}

/// Whether the node has no attributes but a window's and those named.
inline bool has_window_and(const Dict& attrs, std::string_view one = {},
                           std::string_view another = {}) {
  return attrs.only({"kernel", "strides", "dilations", "pads_before", "pads_after", one, another});
}

}  // namespace tenon::cpu::spatial
