#include "spatial/conv/direct_geometry.hpp"

namespace tenon::cpu::spatial {
namespace {

// A window of one pixel, at every pixel, sees an image as one line.
Axes merged_axes(const Convolution& conv) {
  const Axes axes = conv.axes();
  const bool is_pointwise = std::ranges::all_of(axes, [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.places == axis.extent && axis.before == 0;
  });
  const int64_t pixels = axes[0].extent * axes[1].extent * axes[2].extent;
  return is_pointwise ? Axes{Axis{}, Axis{}, Axis{pixels, pixels}} : axes;
}

Blocked tensor_read(const Machine& machine, const Convolution& conv) {
  if (conv.pass == Pass::backward_data) return {conv.y.shape, machine.lanes()};
  // Below half a block, padding x would cost more than reading it row-major.
  const bool is_narrow = conv.groups == 1 && 2 * conv.x.shape[1] <= machine.lanes();
  return {conv.x.shape, is_narrow ? 1 : machine.lanes()};
}

Quad along(const Axes& axes, int64_t images, int64_t Axis::*field) {
  return {images, axes[0].*field, axes[1].*field, axes[2].*field};
}

// The taps that meet the pixels remainder + place stride of x: `count` of them, from `first` on and
// `step` apart. The first reads dy at place + shift, and each later one `retreat` before that.
struct Meeting {
  Meeting(const Axis& axis, int64_t remainder)
      : step(axis.stride / std::gcd(axis.stride, axis.dilation)),
        retreat(step * axis.dilation / axis.stride) {
    const auto distance = [&] { return remainder + axis.before - first * axis.dilation; };
    while (first < axis.kernel && distance() % axis.stride != 0) ++first;
    count = ceil_div(axis.kernel - first, step);
    shift = distance() / axis.stride;
  }

  int64_t step;
  int64_t retreat;
  int64_t first = 0;
  int64_t count = 0;
  int64_t shift = 0;
};

int64_t remainders(const Axis& axis) { return std::min(axis.stride, axis.extent); }

Sweep sweep_over_x(const Axes& axes, int64_t batch) {
  Sweep sweep{along(axes, batch, &Axis::extent), along(axes, batch, &Axis::places),
              along(axes, 1, &Axis::stride)};
  for (size_t index = 0; index < axes.size(); ++index) {
    sweep.first[index + 1] = -axes[index].before;
    sweep.span[index + 1] = (axes[index].kernel - 1) * axes[index].dilation + 1;
  }
  return sweep;
}

// One sweep serves all phases.
Sweep sweep_over_y(const Axes& axes, int64_t batch) {
  Sweep sweep{along(axes, batch, &Axis::places), {batch}};
  for (size_t index = 0; index < axes.size(); ++index) {
    const Axis& axis = axes[index];
    std::optional<Range> reach;
    for (int64_t remainder = 0; remainder < remainders(axis); ++remainder) {
      const Meeting taps(axis, remainder);
      if (taps.count == 0) continue;
      const Range own{taps.shift - (taps.count - 1) * taps.retreat, taps.shift + 1};
      reach = reach ? Range{std::min(reach->begin, own.begin), std::max(reach->end, own.end)} : own;
    }
    sweep.places[index + 1] = ceil_div(axis.extent, axis.stride);
    sweep.first[index + 1] = reach ? reach->begin : 0;
    sweep.span[index + 1] = reach ? reach->size() : 1;
  }
  return sweep;
}

std::vector<int32_t> offsets_of(const Quad& size, const Quad& steps, int64_t first) {
  std::vector<int32_t> offsets(volume(size));
  list_offsets(size, steps, first, offsets.data());
  return offsets;
}

}  // namespace

DirectGeometry::DirectGeometry(const Machine& machine, const Convolution& conv)
    : is_swapped(conv.pass == Pass::backward_data),
      is_depthwise(conv.is_depthwise()),
      axes(merged_axes(conv)),
      in(tensor_read(machine, conv)),
      out((is_swapped ? conv.x : conv.y).shape, machine.lanes()),
      slices(is_depthwise ? out.blocks() : conv.groups),
      slice_blocks(out.blocks() / slices),
      slice_channels(in.channels / conv.groups),
      sweep(is_swapped ? sweep_over_y(axes, in.batch) : sweep_over_x(axes, in.batch)),
      // A box's patches should stay in the cache while the weights go by.
      box_places(is_depthwise ? largest_box : largest_box / 4),
      patches(in, sweep, box_places, in.blocks() / slices),
      out_extents(along(axes, in.batch, is_swapped ? &Axis::extent : &Axis::places)),
      out_stride(is_swapped ? along(axes, 1, &Axis::stride) : Quad{1, 1, 1, 1}) {}

bool DirectGeometry::is_addressable() const {
  const int64_t images = patches.largest_box()[0];
  const int64_t phases = remainders(axes[0]) * remainders(axes[1]) * remainders(axes[2]);
  return std::max({in.size() / in.batch * images, out.size() / out.batch * images,
                   patches.scratch_size()}) <= INT32_MAX &&
         (!is_swapped || phases <= 4096);
}

std::vector<Phase> DirectGeometry::phases() const {
  const Quad kernel = along(axes, 1, &Axis::kernel);
  const Quad tap_steps{0, kernel[2] * kernel[3], kernel[3], 1};
  std::vector<Phase> phases;
  const auto add = [&](Phase phase, const std::vector<int32_t>& window) {
    for (int64_t channel = 0; channel < slice_channels; ++channel) {
      const int64_t start = channel / in.block * patches.plane_step() + channel % in.block;
      for (const int32_t tap : window) phase.depth.push_back(static_cast<int32_t>(start + tap));
    }
    if (!phases.empty()) {
      phase.weights_before = phases.back().weights_before + std::ssize(phases.back().depth);
    }
    phases.push_back(std::move(phase));
  };

  if (!is_swapped) {
    add({{}, sweep.places, offsets_of(kernel, tap_steps, 0), {}},
        offsets_of(kernel, times(patches.steps(), along(axes, 1, &Axis::dilation)), 0));
    return phases;
  }
  const Quad counts{1, remainders(axes[0]), remainders(axes[1]), remainders(axes[2])};
  for (int64_t number = 0; number < volume(counts); ++number) {
    const Quad start{0, number / counts[3] / counts[2], number / counts[3] % counts[2],
                     number % counts[3]};
    Quad places{in.batch}, count{1}, first{}, step{}, shift{}, advance{};
    for (size_t index = 1; index < start.size(); ++index) {
      const Axis& axis = axes[index - 1];
      const Meeting taps(axis, start[index]);
      places[index] = ceil_div(axis.extent - start[index], axis.stride);
      count[index] = taps.count;
      first[index] = taps.first;
      step[index] = taps.step;
      shift[index] = taps.shift - sweep.first[index];
      advance[index] = -taps.retreat;
    }
    add({start, places, offsets_of(count, times(step, tap_steps), dot(first, tap_steps)), {}},
        offsets_of(count, times(advance, patches.steps()), dot(shift, patches.steps())));
  }
  return phases;
}

}  // namespace tenon::cpu::spatial
