// Ops that put elements in order, and choose among them. Both are primitives that give int64
// places, so neither has a gradient.
#pragma once

#include <tenon/builder.hpp>

namespace tenon {

/// Of x's shape: the places that put each line along the axis in order. Equal elements keep theirs
/// in either direction, and NaN counts as larger than any number.
inline Tensor argsort(const Tensor& x, int64_t axis, bool descending = false) {
  return issue("argsort", {x}, Dict::of("axis", axis, "descending", descending));
}

/// For boxes [batch, n, 4], each two opposite corners (y, x, y, x), and scores [batch, classes, n]:
/// [batch, classes, limit], the boxes kept for each class, and then -1. Those that score above
/// `score_threshold` are taken from the best down, the first of equals first, and one is left out
/// if its intersection over union with one that was kept is above `overlap_threshold`.
inline Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores, int64_t limit,
                                  double overlap_threshold, double score_threshold) {
  return issue("non_max_suppression", {boxes, scores},
               Dict::of("limit", limit, "overlap_threshold", overlap_threshold, "score_threshold",
                        score_threshold));
}

}  // namespace tenon
