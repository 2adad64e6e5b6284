// Moving elements: by position, or by indices. A unit is 1, 2, 4, 8 or 16 bytes, and offsets and
// extents count units.
#pragma once

#include "operands.hpp"

namespace tenon::cuda {

struct Copy {
  void* to;
  const void* from;  ///< null: every unit is `filler`
  Walk to_walk, from_walk;
  int64_t count;
  int unit;
  uint64_t filler;
};

/// int32 or int64, into an axis of `extent`. One that is out of range raises the fault.
struct IndexList {
  const void* data;
  bool is_wide;
  int64_t extent;
  Fault* fault;
};

/// From [outer, extent, inner] to [outer, items, inner].
struct Gather {
  void* to;
  const void* from;
  IndexList indices;
  int64_t outer, items, inner;
  int unit;
};

/// Its transpose, of float32. The slices of a row are added in the order of the items.
struct GatherBackward {
  /// The items that name a row all lie from `first` to `~last`. Both start with every bit set.
  struct Span {
    uint32_t first, last;
  };

  float* to;
  const float* from;
  IndexList indices;
  int64_t outer, items, inner;
  Span* spans;  ///< scratch, one for each row
};

struct GatherElements {
  void* to;
  const void* from;
  IndexList indices;
  Walk lines;  ///< from an index's place to the start of its line in `from`
  int64_t stride, count;
  int unit;
};

/// A thread takes a line of updates in order, so the last one for a place wins.
struct ScatterElements {
  void* to;
  const void* updates;
  IndexList indices;
  Walk to_lines, update_lines;
  int64_t to_stride, update_stride, lines, length;
  int unit;
  Type type;
  bool accumulates;
};

cudaError_t enqueue(const Copy& copy, cudaStream_t stream);
cudaError_t enqueue(const Gather& gather, cudaStream_t stream);
cudaError_t enqueue(const GatherBackward& backward, cudaStream_t stream);
cudaError_t enqueue(const GatherElements& gather, cudaStream_t stream);
cudaError_t enqueue(const ScatterElements& scatter, cudaStream_t stream);

}  // namespace tenon::cuda
