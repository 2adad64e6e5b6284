// Shapes, axes and strides.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <tenon/error.hpp>
#include <vector>

namespace tenon {

/// Extents; also any other list of integers with an item for each of some axes.
using Shape = std::vector<int64_t>;
using ShapeView = std::span<const int64_t>;

inline Shape to_shape(ShapeView view) { return {view.begin(), view.end()}; }
inline bool same(ShapeView a, ShapeView b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}

/// Fails for a negative extent, and where the extents that are not 0 overflow.
inline int64_t element_count(ShapeView shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    require(extent >= 0, "the shape ", shape, " has a negative extent");
    empty |= extent == 0;
    require(extent == 0 || !__builtin_mul_overflow(count, extent, &count), "the shape ", shape,
            " is too large");
  }
  return empty ? 0 : count;
}

inline Shape row_major_strides(ShapeView shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

/// Whether two sets of strides address the same elements; an axis of extent 1 has no say.
inline bool same_strides(ShapeView shape, ShapeView a, ShapeView b) {
  bool alike = true;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return true;
    alike &= shape[axis] == 1 || a[axis] == b[axis];
  }
  return alike;
}

inline bool is_row_major(ShapeView shape, ShapeView strides) {
  bool alike = true;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] == 0) return true;
    alike &= shape[axis] == 1 || strides[axis] == stride;
  }
  return alike;
}

/// How many elements lie from the first that is addressed to the last.
inline int64_t strided_span(ShapeView shape, ShapeView strides) {
  int64_t span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return 0;
    int64_t reach = 0;
    require(strides[axis] >= 0 && !__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) &&
                !__builtin_add_overflow(span, reach, &span),
            "the strides ", strides, " are negative or too large");
  }
  return span;
}

/// An axis from 0, given one that may count from the end.
inline int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

/// NumPy's rule.
inline Shape broadcast_shapes(ShapeView a, ShapeView b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t left = back <= a.size() ? a[a.size() - back] : 1;
    const int64_t right = back <= b.size() ? b[b.size() - back] : 1;
    require(left == right || left == 1 || right == 1, "the shapes ", a, " and ", b,
            " do not broadcast");
    shape[shape.size() - back] = left == 1 ? right : left;
  }
  return shape;
}

/// The strides that make a tensor look broadcast to `rank` axes.
inline Shape broadcast_strides(ShapeView shape, ShapeView strides, size_t rank) {
  Shape result(rank, 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) result[rank - shape.size() + axis] = strides[axis];
  }
  return result;
}

}  // namespace tenon
