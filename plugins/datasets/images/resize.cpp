#include "resize.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::images {
namespace {

/// The stored pixels, from `first` to before `end`, that make one of the result.
struct Taps {
  int64_t first;
  int64_t end;
  float centre;  ///< from `first`
  float slope;

  float weight(int64_t index) const {
    return std::max(1 - std::abs(static_cast<float>(index - first) - centre) * slope, 0.0F);
  }
};

/// One stored axis, and the axis of the result that it becomes.
struct Axis {
  Stretch stretch;
  bool is_mirrored;  ///< stored against the upright direction
  bool is_flipped;
  int64_t count;   ///< in the result
  int64_t stride;  ///< likewise
  int64_t extent = 0;

  Taps taps(int64_t index) const {
    const double step = stretch.length / static_cast<double>(count);
    const double upright =
        stretch.start + step * (static_cast<double>(is_flipped ? count - 1 - index : index) + 0.5);
    const double centre = (is_mirrored ? 1 - upright : upright) * static_cast<double>(extent) - 0.5;
    const double reach = std::max(step * static_cast<double>(extent), 1.0);
    const auto first = std::max<int64_t>(static_cast<int64_t>(centre - reach + 1), 0);
    return {first, std::min(static_cast<int64_t>(centre + reach + 1), extent),
            static_cast<float>(centre - static_cast<double>(first)), static_cast<float>(1 / reach)};
  }
};

/// Sums the rows, over the columns from `first` to before `end`, and returns their weight.
float blend_rows(const Pixels& from, const Taps& rows, int64_t first, int64_t end,
                 float* __restrict line) {
  std::fill(line + first * pixel_bytes, line + end * pixel_bytes, 0.0F);
  float total = 0;
  for (int64_t y = rows.first; y < rows.end; ++y) {
    const float weight = rows.weight(y);
    const uint8_t* __restrict row = from.data + y * from.size.width * pixel_bytes;
    for (int64_t at = first * pixel_bytes; at < end * pixel_bytes; ++at) {
      line[at] += weight * static_cast<float>(row[at]);
    }
    total += weight;
  }
  return total;
}

void blend_columns(const float* line, float line_weight, const Taps& columns, uint8_t* pixel) {
  float sums[pixel_bytes]{};
  float total = 0;
  for (int64_t x = columns.first; x < columns.end; ++x) {
    const float weight = columns.weight(x);
    for (int64_t c = 0; c < pixel_bytes; ++c) sums[c] += weight * line[x * pixel_bytes + c];
    total += weight;
  }
  const float factor = 1 / (total * line_weight);
  for (int64_t c = 0; c < pixel_bytes; ++c) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative
    pixel[c] = static_cast<uint8_t>(sums[c] * factor + 0.5F);
  }
}

}  // namespace

void resize(const Pixels& from, Orientation orientation, const Cut& cut, const Pixels& to,
            float* line) {
  Axis across{cut.x, orientation.mirrors_x, cut.is_flipped, to.size.width, pixel_bytes};
  Axis down{cut.y, orientation.mirrors_y, false, to.size.height, pixel_bytes * to.size.width};
  if (orientation.transposes) std::swap(across, down);
  across.extent = from.size.width;
  down.extent = from.size.height;

  const Taps one_end = across.taps(0);
  const Taps other_end = across.taps(across.count - 1);
  for (int64_t y = 0; y < down.count; ++y) {
    const float weight = blend_rows(from, down.taps(y), std::min(one_end.first, other_end.first),
                                    std::max(one_end.end, other_end.end), line);
    for (int64_t x = 0; x < across.count; ++x) {
      blend_columns(line, weight, across.taps(x), to.data + y * down.stride + x * across.stride);
    }
  }
}

}  // namespace tenon::images
