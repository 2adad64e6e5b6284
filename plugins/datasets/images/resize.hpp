// Cutting a part out of an image, upright and at another size.
#pragma once

#include "decoder.hpp"

namespace tenon::images {

/// A stretch of one side of the upright image, in shares of that side.
struct Stretch {
  double start = 0;
  double length = 1;
};

struct Cut {
  Stretch x{};
  Stretch y{};
  bool is_flipped = false;  ///< left to right
};

struct Pixels {
  uint8_t* data;
  Size size;
};

/// Bilinear, with the filter widened by the factor of shrinking so that fine patterns do not alias.
/// `line` has room for a row of `from`, with a float for each byte.
void resize(const Pixels& from, Orientation orientation, const Cut& cut, const Pixels& to,
            float* line);

}  // namespace tenon::images
