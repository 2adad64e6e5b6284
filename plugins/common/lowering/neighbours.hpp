// Combining each element with its neighbours.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// The product of each element and those before it; with `reverse`, those after it.
Tensor cumulative_product(const Tensor& x, int64_t axis, bool reverse);
/// x moved one place on along the axis, or with `reverse` back, and `value` in the place left. A
/// cumulative op of this leaves each element itself out.
Tensor shifted(const Tensor& x, int64_t axis, bool reverse, double value);

/// The sum of the squares of each element, `before` before it and `after` after it.
Tensor local_response_sum(const Tensor& x, int64_t axis, int64_t before, int64_t after);

/// For each position in the window, in row-major order, what the windows over x hold there.
Tensors window_slices(const Tensor& x, const Window& window, double padding);

/// One term of an interpolation: for each place of the result, a source and its weight.
struct Tap {
  Shape sources;
  std::vector<double> weights;
};
/// The sum of the taps along an axis. One tap without weights only selects, and keeps any type.
Tensor resample(const Tensor& x, int64_t axis, std::span<const Tap> taps);

}  // namespace tenon::lowering
