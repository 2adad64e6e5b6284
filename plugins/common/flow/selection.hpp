// Results whose size depends on data. Each reads one count, and leaves the rest to standard ops, so
// that all data with that count shares a plan.
#pragma once

#include <tenon/tensor.hpp>

namespace tenon::flow {

/// int64 [count]: where a bool tensor is true, as places in row-major order.
Tensor true_places(const Tensor& mask);

/// For each axis of `shape`, the coordinates of such places.
Tensors coordinates(const Tensor& places, ShapeView shape);

/// All are int64.
struct Distinct {
  Tensor firsts;   ///< for each distinct slice, its first place along the axis
  Tensor inverse;  ///< for each place, the number of its slice among those
  Tensor counts;
};

/// The distinct slices along an axis: ascending, or else in the order in which they first occur.
Distinct distinct_slices(const Tensor& x, int64_t axis, bool sorted);

}  // namespace tenon::flow
