#include "geometry.hpp"

#include <numeric>

namespace tenon::cuda {
namespace {

constexpr int widest = 16;

/// The most elements that can be taken as one: they lie together, and every step is of whole ones.
int64_t longest_run(const Walk& walk) {
  if (walk.strides[0] != 1) return 1;
  return std::accumulate(walk.strides + 1, walk.strides + walk.rank, walk.extents[0],
                         std::gcd<int64_t, int64_t>);
}

void take_as_one(Walk& walk, int64_t run) {
  walk.extents[0] /= run;
  for (int axis = 1; axis < walk.rank; ++axis) walk.strides[axis] /= run;
}

}  // namespace

bool is_walkable(ShapeView shape) {
  return std::ranges::count_if(shape, [](int64_t extent) { return extent > 1; }) <= most_axes;
}

Walk make_walk(ShapeView shape, ShapeView strides) {
  Walk walk;
  if (element_count(shape) <= 1) return walk;
  if (!is_walkable(shape)) fail(TN_UNSUPPORTED, shape, " has more than ", most_axes, " long axes");
  walk.rank = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    const int last = walk.rank - 1;
    if (last >= 0 && strides[axis] == walk.strides[last] * walk.extents[last]) {
      walk.extents[last] *= shape[axis];
    } else {
      walk.extents[walk.rank] = shape[axis];
      walk.strides[walk.rank++] = strides[axis];
    }
  }
  return walk;
}

Fold make_fold(ShapeView shape, ShapeView strides, ShapeView axes) {
  // About this many blocks keep a large device busy, and a thread should have a few loads to make.
  constexpr int64_t enough_blocks = 1024, most_layers = 128, least_quads = 4;
  constexpr int warp = 32;

  Shape kept = to_shape(shape), folded(shape.size(), 1);
  for (const int64_t axis : axes) std::swap(kept[axis], folded[axis]);
  Fold fold{};
  fold.kept = make_walk(kept, strides);
  fold.members = make_walk(folded, strides);
  fold.outputs = element_count(kept);
  fold.count = element_count(folded);
  fold.members_are_near = fold.outputs == 1 || fold.members.strides[0] < fold.kept.strides[0];

  const int64_t quads = ceil_div(fold.count, 4);
  const int least_columns = fold.members_are_near ? 1 : threads_for(fold.outputs, warp);
  fold.lanes = threads_for(quads, Fold::most_threads / least_columns);
  fold.columns = threads_for(fold.outputs, Fold::most_threads / fold.lanes);
  const int64_t tiles = std::max<int64_t>(ceil_div(fold.outputs, fold.columns), 1);
  fold.layers = static_cast<int>(std::clamp<int64_t>(
      std::min(enough_blocks / tiles, quads / (fold.lanes * least_quads)), 1, most_layers));
  return fold;
}

int widest_unit(int64_t bytes, const void* to, const void* from) {
  const uintptr_t all = bytes | reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from);
  return static_cast<int>(std::gcd<uintptr_t, uintptr_t>(all, widest));
}

StridedCopy::StridedCopy(int64_t element_bytes, ShapeView shape, const Side& to, const Side& from)
    : elements_{nullptr,
                nullptr,
                make_walk(shape, to.strides),
                make_walk(shape, from.strides),
                element_count(shape),
                static_cast<int>(element_bytes),
                0},
      to_offset_(to.first * element_bytes),
      from_offset_(from.first * element_bytes) {}

Copy StridedCopy::between(void* to, const void* from) const {
  Copy copy = elements_;
  if (copy.count == 0) return copy;
  copy.to = static_cast<std::byte*>(to) + to_offset_;
  copy.from = static_cast<const std::byte*>(from) + from_offset_;
  const int64_t longest = std::gcd(longest_run(copy.to_walk), longest_run(copy.from_walk));
  const int run = widest_unit(longest * copy.unit, copy.to, copy.from) / copy.unit;
  take_as_one(copy.to_walk, run);
  take_as_one(copy.from_walk, run);
  copy.count /= run;
  copy.unit *= run;
  return copy;
}

Copy make_fill(void* to, int64_t element_bytes, int64_t count, uint64_t filler) {
  return {to,    nullptr, Walk{1, {count}, {1}}, Walk{}, count, static_cast<int>(element_bytes),
          filler};
}

}  // namespace tenon::cuda
