#include "spatial/conv/patches.hpp"

#include "spatial/conv/block_product.hpp"

namespace tenon::cpu::spatial {

Quad steps_of(const Blocked& tensor, const Quad& extents) {
  const int64_t line = extents[3] * tensor.block;
  return {tensor.blocks() * tensor.plane_size(), extents[2] * line, line, tensor.block};
}

void list_offsets(const Quad& size, const Quad& steps, int64_t first, int32_t* offsets) {
  const int64_t width = size[3];
  const int64_t step = steps[3];
  for (Quad at{}; at[0] < size[0]; ++at[0]) {
    for (at[1] = 0; at[1] < size[1]; ++at[1]) {
      for (at[2] = 0; at[2] < size[2]; ++at[2]) {
        const int64_t start = first + dot(at, steps);
        for (int64_t i = 0; i < width; ++i) *offsets++ = static_cast<int32_t>(start + i * step);
      }
    }
  }
}

Patches::Patches(const Blocked& tensor, const Sweep& sweep, int64_t most_places, int64_t planes,
                 bool joins_images)
    : tensor_(tensor), sweep_(sweep), planes_(planes) {
  int64_t room = most_places;
  for (size_t axis = size_.size(); axis-- > 0;) {
    const int64_t places = sweep.places[axis];
    size_[axis] = ceil_div(places, ceil_div(places, room));
    if (axis == 3 && size_[axis] < places) {
      size_[axis] = std::min(round_up(size_[axis], row_group), room);
    }
    counts_[axis] = ceil_div(places, size_[axis]);
    room = std::max<int64_t>(room / places, 1);
    is_copied_ |= sweep.first[axis] < 0 ||
                  sweep.first[axis] + reach(sweep.places)[axis] > sweep.extents[axis];
  }
  is_copied_ |= joins_images && size_[0] > 1;

  steps_ = steps_of(tensor, sweep.extents);
  plane_step_ = tensor.plane_size();
  if (!is_copied_) return;
  plane_step_ = tensor.block;
  for (size_t axis = size_.size(); axis-- > 0;) {
    steps_[axis] = plane_step_;
    // It saturates beyond what 32-bit offsets can serve.
    constexpr int64_t most = int64_t{1} << 31;
    plane_step_ = std::min(plane_step_ * std::min(reach(size_)[axis], most), most);
  }
}

Quad Patches::reach(const Quad& size) const {
  Quad extents{};
  for (size_t axis = 0; axis < size.size(); ++axis) {
    extents[axis] = (size[axis] - 1) * sweep_.stride[axis] + sweep_.span[axis];
  }
  return extents;
}

Box Patches::box(int64_t index) const {
  Box box{};
  for (size_t axis = size_.size(); axis-- > 0; index /= counts_[axis]) {
    box.start[axis] = index % counts_[axis] * size_[axis];
    box.size[axis] = std::min(size_[axis], sweep_.places[axis] - box.start[axis]);
  }
  return box;
}

Quad Patches::corner_of(const Box& box) const {
  Quad corner = times(box.start, sweep_.stride);
  for (size_t axis = 0; axis < corner.size(); ++axis) corner[axis] += sweep_.first[axis];
  return corner;
}

std::span<const float> Patches::source(const float* tensor, int64_t plane, const Box& box) const {
  Quad first = corner_of(box);
  Quad last = reach({1, box.size[1], box.size[2], box.size[3]});
  for (size_t axis = 0; axis < first.size(); ++axis) {
    last[axis] = std::clamp<int64_t>(first[axis] + last[axis], 1, sweep_.extents[axis]) - 1;
    first[axis] = std::clamp<int64_t>(first[axis], 0, last[axis]);
  }
  const Quad steps = steps_of(tensor_, sweep_.extents);
  tensor += plane * tensor_.plane_size();
  return {tensor + dot(first, steps), tensor + dot(last, steps)};
}

const float* Patches::fetch(const float* tensor, int64_t first_plane, const Box& box,
                            float* scratch, bool is_repeated) const {
  const Quad corner = corner_of(box);
  const Quad from = steps_of(tensor_, sweep_.extents);
  const int64_t start = first_plane * tensor_.plane_size() + dot(corner, from);
  if (!is_copied_) return tensor + start;

  // The part that is not padding.
  const Quad extents = reach(box.size);
  std::array<Range, 4> inside;
  for (size_t axis = 0; axis < corner.size(); ++axis) {
    inside[axis] = {std::max<int64_t>(-corner[axis], 0),
                    std::min(extents[axis], sweep_.extents[axis] - corner[axis])};
  }
  int64_t run = std::max<int64_t>(inside[3].size(), 0) * tensor_.block;
  if (run == 0) inside[0] = {};
  // Lines that follow one another on both sides are one.
  if (run == from[2] && run == steps_[2] && inside[2].size() > 1) {
    run *= inside[2].size();
    inside[2].end = inside[2].begin + 1;
  }

  float* written = scratch;
  for (int64_t plane = 0; plane < planes_; ++plane) {
    Quad at{0, 0, 0, inside[3].begin};
    for (at[0] = inside[0].begin; at[0] < inside[0].end; ++at[0]) {
      for (at[1] = inside[1].begin; at[1] < inside[1].end; ++at[1]) {
        for (at[2] = inside[2].begin; at[2] < inside[2].end; ++at[2]) {
          float* to = scratch + plane * plane_step_ + dot(at, steps_);
          if (!is_repeated) std::fill(written, to, 0.0F);
          written =
              std::copy_n(tensor + (start + plane * tensor_.plane_size() + dot(at, from)), run, to);
        }
      }
    }
  }
  if (!is_repeated) std::fill(written, scratch + scratch_size(), 0.0F);
  return scratch;
}

}  // namespace tenon::cpu::spatial
