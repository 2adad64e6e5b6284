// Conversions from and to the tagged layouts.
#include "spatial/conv/onednn.hpp"
#include "spatial/group_kernel.hpp"
#include "spatial/layout.hpp"
#include "spatial/plane_loops.hpp"
#include "spatial/spatial.hpp"

namespace tenon::cpu::spatial {
namespace {

// Between strides and a channel-blocked tensor, or the filters that lie like one.
template <class T>
class Reblocking final : public Kernel {
 public:
  Reblocking(const Machine& machine, ShapeView shape, ShapeView strides, bool to_blocks)
      : loops_(plane_loops(machine.isa)),
        tensor_(shape, machine.lanes()),
        to_blocks_(to_blocks),
        workers_(machine.workers(tensor_.size())),
        image_stride_(strides[0]),
        channel_stride_(strides[1]) {
    name = to_blocks ? "convert to blocks" : "convert from blocks";
    for (size_t axis = shape.size(); axis-- > 2;) {
      if (shape[axis] == 1) continue;
      if (axes_.empty() || strides[axis] != axes_.back().extent * axes_.back().stride) {
        axes_.push_back({1, strides[axis]});
      }
      axes_.back().extent *= shape[axis];
    }
    if (axes_.empty()) axes_.push_back({1, 0});
  }

  void launch(const Launch& launch) override {
    parallel_for(workers_, tensor_.planes() * tensor_.pixels, [&](Range all, int /*worker*/) {
      for_each_row(all, tensor_.pixels, [&](int64_t plane, Range pixels) {
        const Channels channels = tensor_.channels_of(plane);
        int64_t blocked = plane * tensor_.plane_size() + pixels.begin * tensor_.block;
        for_each_row(pixels, axes_[0].extent, [&](int64_t line, Range run) {
          const int64_t strided = plane / tensor_.blocks() * image_stride_ +
                                  channels.first * channel_stride_ + line_offset(line) +
                                  run.begin * axes_[0].stride;
          if (to_blocks_) {
            gather(launch.in<T>(0) + strided, channels.count, run.size(),
                   launch.out<T>() + blocked);
          } else {
            scatter(launch.in<T>(0) + blocked, channels.count, run.size(),
                    launch.out<T>() + strided);
          }
          blocked += run.size() * tensor_.block;
        });
      });
    });
  }

 private:
  struct Axis {
    int64_t extent;
    int64_t stride;
  };

  int64_t line_offset(int64_t line) const {
    int64_t offset = 0;
    for (const Axis& axis : std::span(axes_).subspan(1)) {
      offset += line % axis.extent * axis.stride;
      line /= axis.extent;
    }
    return offset;
  }

  bool can_transpose(int64_t pixels) const {
    return axes_[0].stride == 1 && pixels >= tensor_.block;
  }

  void gather(const T* from, int64_t channels, int64_t pixels, T* to) const {
    if constexpr (std::same_as<T, float>) {
      if (can_transpose(pixels))
        return loops_.interleave(from, channel_stride_, channels, pixels, to);
    }
    const int64_t block = tensor_.block;
    if (channels < block) std::fill_n(to, pixels * block, T{});
    copy(from, axes_[0].stride, channel_stride_, to, block, 1, pixels, channels);
  }

  void scatter(const T* from, int64_t channels, int64_t pixels, T* to) const {
    if constexpr (std::same_as<T, float>) {
      if (can_transpose(pixels))
        return loops_.deinterleave(from, pixels, channels, to, channel_stride_);
    }
    copy(from, tensor_.block, 1, to, axes_[0].stride, channel_stride_, pixels, channels);
  }

  static void copy(const T* from, int64_t from_pixel, int64_t from_channel, T* to, int64_t to_pixel,
                   int64_t to_channel, int64_t pixels, int64_t channels) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel, from += from_pixel, to += to_pixel) {
      if (from_channel == 1 && to_channel == 1) {
        copy_lanes(from, channels, to);
        continue;
      }
#pragma GCC unroll 4
      for (int64_t lane = 0; lane < channels; ++lane) {
        to[lane * to_channel] = from[lane * from_channel];
      }
    }
  }

  const PlaneLoops& loops_;
  Blocked tensor_;
  bool to_blocks_;
  int workers_;
  int64_t image_stride_;
  int64_t channel_stride_;
  std::vector<Axis> axes_;  // of pixels, innermost first and merged where they can be
};

// Two conversions, with what lies between them in scratch.
class Detour final : public Kernel {
 public:
  Detour(const Machine& machine, const Conversion& whole, const Layout& between)
      : first_(convert(machine, {whole.dtype, whole.shape, whole.from, between})),
        second_(convert(machine, {whole.dtype, whole.shape, between, whole.to})),
        between_bytes_(round_up(static_cast<int64_t>(between.bytes), TN_ALIGNMENT)) {
    name = cat(first_->name, "+", second_->name);
    scratch_bytes = between_bytes_ + std::max(first_->scratch_bytes, second_->scratch_bytes);
  }

  void launch(const Launch& launch) override {
    const tn_address between = launch->scratch;
    const tn_address rest{between.memory, between.offset + between_bytes_};
    first_->launch(Launch({sizeof(tn_launch), launch->stream, launch->inputs, &between, rest}));
    second_->launch(Launch({sizeof(tn_launch), launch->stream, &between, launch->outputs, rest}));
  }

 private:
  std::unique_ptr<Kernel> first_;
  std::unique_ptr<Kernel> second_;
  uint64_t between_bytes_;
};

std::unique_ptr<Kernel> reblock(const Machine& machine, DType dtype, ShapeView shape,
                                ShapeView strides, bool to_blocks) {
  const auto make = [&]<class T>(T) -> std::unique_ptr<Kernel> {
    return std::make_unique<Reblocking<T>>(machine, shape, strides, to_blocks);
  };
  // Elements are moved as mere bits.
  switch (size_of(dtype)) {
    case 1: return make(uint8_t{});
    case 2: return make(uint16_t{});
    case 4: return make(float{});
    default: return make(uint64_t{});
  }
}

}  // namespace

std::unique_ptr<Kernel> convert(const Machine& machine, const Conversion& conversion) {
  const auto& [dtype, shape, from, to] = conversion;
  if (!is_spatial_tag(from.tag) && !is_spatial_tag(to.tag)) return nullptr;
  if (from.tag && to.tag) {
    return std::make_unique<Detour>(machine, conversion, Layout::row_major(dtype, shape));
  }
  const uint64_t tag = from.tag | to.tag;
  const Layout& strided = from.tag ? to : from;
  if (tag >= first_onednn_tag) {
    if (strided.is_row_major(shape)) return convert_onednn_weights(machine, conversion);
    return std::make_unique<Detour>(machine, conversion, Blocked(shape, machine.lanes()).layout());
  }
  Shape extents = shape;
  Shape strides = strided.strides;
  if (tag == filters_tag) {
    extents.insert(extents.begin(), 1);
    strides.insert(strides.begin(), 0);
  }
  return reblock(machine, dtype, extents, strides, to.tag != 0);
}

}  // namespace tenon::cpu::spatial
