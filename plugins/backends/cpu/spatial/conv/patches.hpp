// Cuts the places of a window into boxes, and finds the part of a tensor that lies under each. If
// the window reaches into padding, that part is copied out, one cache-sized box at a time.
#pragma once

#include <array>
#include <vector>

#include "parallel.hpp"
#include "spatial/layout.hpp"

namespace tenon::cpu::spatial {

/// A number for each of images, depth, height and width.
using Quad = std::array<int64_t, 4>;

inline int64_t volume(const Quad& size) { return size[0] * size[1] * size[2] * size[3]; }
inline int64_t dot(const Quad& a, const Quad& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}
inline Quad times(const Quad& a, const Quad& b) {
  return {a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]};
}

/// Those of a channel-blocked tensor with these extents, in floats.
Quad steps_of(const Blocked& tensor, const Quad& extents);

/// Writes first + dot(index, steps) for each index below `size`, in row-major order.
void list_offsets(const Quad& size, const Quad& steps, int64_t first, int32_t* offsets);

struct Box {
  Quad start;
  Quad size;
};

/// At place p, a window reads within [p stride + first, p stride + first + span).
struct Sweep {
  Quad extents;  ///< of the tensor
  Quad places;
  Quad stride{1, 1, 1, 1};
  Quad first{};
  Quad span{1, 1, 1, 1};
};

class Patches {
 public:
  /// A box has at most `most_places`, is cut along one axis only, and is fetched for `planes`
  /// blocks of channels. With `joins_images`, its images are made to follow one another.
  Patches(const Blocked& tensor, const Sweep& sweep, int64_t most_places, int64_t planes,
          bool joins_images = false);

  int64_t count() const { return volume(counts_); }
  Box box(int64_t index) const;
  const Quad& largest_box() const { return size_; }

  /// 0 if the tensor is read where it lies.
  int64_t scratch_size() const { return is_copied_ ? planes_ * plane_step_ : 0; }
  /// Where the reach of the box's first place starts. With `is_repeated`, scratch was last used for
  /// the same box.
  const float* fetch(const float* tensor, int64_t first_plane, const Box& box, float* scratch,
                     bool is_repeated = false) const;
  /// Roughly the memory of one plane and one image that fetch() would read.
  std::span<const float> source(const float* tensor, int64_t plane, const Box& box) const;

  // In what was fetched, and in floats.
  const Quad& steps() const { return steps_; }
  Quad place_steps() const { return times(steps_, sweep_.stride); }
  int64_t plane_step() const { return plane_step_; }

 private:
  Quad reach(const Quad& size) const;
  Quad corner_of(const Box& box) const;

  Blocked tensor_;
  Sweep sweep_;
  int64_t planes_;
  Quad size_{};
  Quad counts_{};
  bool is_copied_ = false;
  Quad steps_{};
  int64_t plane_step_ = 0;
};

}  // namespace tenon::cpu::spatial
