#include "spatial/conv/depthwise.hpp"

#include "spatial/conv/partial_sums.hpp"
#include "spatial/plane_loops.hpp"

namespace tenon::cpu::spatial {
namespace {

class BackwardWeights final : public ConvolutionKernel {
 public:
  BackwardWeights(const Machine& machine, const Group& group, const Convolution& conv)
      : ConvolutionKernel(group, conv, "depthwise"),
        loops_(plane_loops(machine.isa)),
        axes_(conv.axes()),
        image_(conv.x.shape, machine.lanes()),
        result_(conv.y.shape, machine.lanes()),
        filter_size_(element_count(conv.window.kernel) * image_.block) {
    lay_out(group, conv, image_.layout(), filters_layout(conv.weights.shape, image_.block),
            result_.layout());
    const int workers = machine.workers(image_.size() + result_.size());
    const int64_t size = image_.blocks() * filter_size_;
    sums_ = {workers, size, reserve(size, workers - 1)};
    for (int64_t tap = 0; tap < axes_[2].kernel; ++tap) {
      const Range places = axes_[2].places_inside(tap);
      overlaps_.push_back({axes_[2].at(places.begin, tap), places.begin, places.size()});
    }
  }

  void launch(const Launch& launch) override {
    const int64_t rows = axes_[0].places * axes_[1].places;
    parallel_for(sums_.workers, result_.planes() * rows, [&](Range all, int worker) {
      float* sums = sums_.of(launch, worker);
      std::fill_n(sums, sums_.size, 0.0F);
      for_each_row(all, rows, [&](int64_t plane, Range range) {
        for (int64_t row = range.begin; row < range.end; ++row) {
          add_row(x_.in(launch) + plane * image_.plane_size(), row,
                  y_.in(launch) + (plane * rows + row) * axes_[2].places * image_.block,
                  sums + plane % image_.blocks() * filter_size_);
        }
      });
    });
    sums_.add_up(launch);
  }

 private:
  void add_row(const float* x, int64_t row, const float* dy, float* filter) const {
    const auto& [depth, height, width] = axes_;
    const Range layers = depth.taps(row / height.places);
    const Range lines = height.taps(row % height.places);
    for (int64_t layer = layers.begin; layer < layers.end; ++layer) {
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        const int64_t x_row = depth.at(row / height.places, layer) * height.extent +
                              height.at(row % height.places, line);
        loops_.correlate(x + x_row * width.extent * image_.block, width.stride, dy, overlaps_,
                         filter + (layer * height.kernel + line) * width.kernel * image_.block);
      }
    }
  }

  const PlaneLoops& loops_;
  Axes axes_;
  Blocked image_;   // x
  Blocked result_;  // y
  int64_t filter_size_;
  PartialSums sums_{};
  std::vector<Overlap> overlaps_;  // for each tap along the width
};

}  // namespace

bool suits_depthwise(const Convolution& conv) {
  const bool is_depthwise = conv.groups == conv.x.shape[1] && conv.groups == conv.y.shape[1];
  const bool is_small = conv.window.dilations == Shape{1, 1} && conv.window.kernel[1] <= 3;
  return conv.pass == Pass::backward_weights && is_depthwise && !is_small;
}

std::unique_ptr<Kernel> prepare_depthwise(const Machine& machine, const Group& group,
                                          const Convolution& conv) {
  return std::make_unique<BackwardWeights>(machine, group, conv);
}

}  // namespace tenon::cpu::spatial
