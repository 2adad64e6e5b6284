#include "spatial/conv/direct.hpp"

#include "spatial/conv/block_product.hpp"
#include "spatial/conv/partial_sums.hpp"
#include "spatial/plane_loops.hpp"

namespace tenon::cpu::spatial {
namespace {

constexpr int64_t chunk = 16 * row_group;  // pixels of y

// Below half a block, padding x would cost more than reading it row-major.
int64_t block_of_x(const Machine& machine, const Convolution& conv) {
  return 2 * conv.x.shape[1] <= machine.lanes() ? 1 : machine.lanes();
}

// That of x with as much padding as the windows reach.
Shape padded_shape(const Convolution& conv) {
  Shape shape{conv.x.shape[0], conv.x.shape[1]};
  for (const Axis& axis : conv.axes()) {
    shape.push_back(axis.before +
                    std::max(axis.extent, axis.at(axis.places - 1, axis.kernel - 1) + 1));
  }
  return shape;
}

// Element k of the patch for pixel p of y lies at pixel_offsets()[p] + taps_[k] in a padded image.
class DirectKernel : public ConvolutionKernel {
 protected:
  DirectKernel(const Machine& machine, const Group& group, const Convolution& conv)
      : ConvolutionKernel(group, conv, "direct"),
        multiply_(block_product(machine.isa)),
        result_(conv.y.shape, machine.lanes()),
        workers_(workers_for(machine, result_.batch * ceil_div(result_.pixels, chunk))),
        axes_(conv.axes()),
        shape_(padded_shape(conv)),
        image_(conv.x.shape, block_of_x(machine, conv)),
        padded_(shape_, image_.block) {
    lay_out(group, conv,
            image_.block == 1 ? Layout::row_major(DType::float32, conv.x.shape) : image_.layout(),
            filters_layout(conv.weights.shape, machine.lanes()), result_.layout());
    if (padded_.pixels != image_.pixels) padding_ = reserve(padded_.size());
    const auto window = tap_offsets(axes_, shape_[3], shape_[4], image_.block);
    for (int64_t channel = 0; channel < image_.channels; ++channel) {
      const int64_t start = channel / image_.block * padded_.plane_size() + channel % image_.block;
      for (const int64_t tap : window) taps_.push_back(static_cast<int32_t>(start + tap));
    }
  }

  // Calls body(padded image, offsets of pixels, where those start in y, worker, whether it is the
  // worker's first) for each chunk. A worker has at least one, and the same ones in every run.
  template <class Body>
  void for_each_chunk(const Launch& launch, const Body& body) const {
    const float* x = padded_x(launch);
    const int64_t chunks = ceil_div(result_.pixels, chunk);
    parallel_for(workers_, result_.batch * chunks, [&](Range tasks, int worker) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        const int64_t image = task / chunks;
        const Range pixels = share(result_.pixels, task % chunks, chunks, row_group);
        std::array<int32_t, chunk> offsets{};
        pixel_offsets(pixels, offsets.data());
        body(x + image * padded_.blocks() * padded_.plane_size(),
             Offsets(offsets).first(pixels.size()),
             image * result_.blocks() * result_.plane_size() + pixels.begin * result_.block, worker,
             task == tasks.begin);
      }
    });
  }

  int64_t filter_block_size() const { return std::ssize(taps_) * result_.block; }

  const Multiply multiply_;
  const Blocked result_;  // y
  const int workers_;
  std::vector<int32_t> taps_;

 private:
  int32_t offset(int64_t depth, int64_t height, int64_t width) const {
    return static_cast<int32_t>(((depth * shape_[3] + height) * shape_[4] + width) * image_.block);
  }

  void pixel_offsets(Range pixels, int32_t* offsets) const {
    for_each_row(pixels, axes_[2].places, [&](int64_t row, Range columns) {
      const int64_t depth = row / axes_[1].places * axes_[0].stride;
      const int64_t height = row % axes_[1].places * axes_[1].stride;
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        *offsets++ = offset(depth, height, column * axes_[2].stride);
      }
    });
  }

  const float* padded_x(const Launch& launch) const {
    if (padded_.pixels == image_.pixels) return x_.in(launch);
    parallel_for(workers_, image_.planes(), [&](Range planes, int /*worker*/) {
      const int64_t line = axes_[2].extent * image_.block;
      const float* from = x_.in(launch) + planes.begin * image_.plane_size();
      for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
        float* const start = padding_.in(launch) + plane * padded_.plane_size();
        float* written = start;
        for (int64_t depth = 0; depth < axes_[0].extent; ++depth) {
          for (int64_t height = 0; height < axes_[1].extent; ++height, from += line) {
            float* to =
                start + offset(depth + axes_[0].before, height + axes_[1].before, axes_[2].before);
            std::fill(written, to, 0.0F);
            written = std::copy_n(from, line, to);
          }
        }
        std::fill(written, start + padded_.plane_size(), 0.0F);
      }
    });
    return padding_.in(launch);
  }

  Axes axes_;
  Shape shape_;  // of padded_
  Blocked image_;
  Blocked padded_;
  Scratch padding_;
};

class Forward final : public DirectKernel {
 public:
  Forward(const Machine& machine, const Group& group, const Convolution& conv)
      : DirectKernel(machine, group, conv), loops_(plane_loops(machine.isa)) {}

  void launch(const Launch& launch) override {
    const Epilogue finish = epilogue(launch);
    float* y = launch.out<float>();
    for_each_chunk(launch, [&](const float* image, Offsets pixels, int64_t start, int /*worker*/,
                               bool /*is_first*/) {
      multiply_({.a = image,
                 .rows = pixels,
                 .depth = taps_,
                 .b = weights_.in(launch),
                 .b_stride = filter_block_size(),
                 .c = y + start,
                 .c_stride = result_.plane_size(),
                 .blocks = result_.blocks()});
      for (int64_t block = 0; block < result_.blocks(); ++block) {
        // An infinite x times a filter's padding is not 0.
        const Channels channels = result_.channels_of(block);
        if (finish.is_empty() && channels.count == result_.block) continue;
        loops_.finish(finish, channels, y, start + block * result_.plane_size(),
                      std::ssize(pixels));
      }
    });
  }

 private:
  const PlaneLoops& loops_;
};

class BackwardWeights final : public DirectKernel {
 public:
  BackwardWeights(const Machine& machine, const Group& group, const Convolution& conv)
      : DirectKernel(machine, group, conv) {
    const int64_t size = result_.blocks() * filter_block_size();
    sums_ = {workers_, size, reserve(size, workers_ - 1)};
  }

  void launch(const Launch& launch) override {
    for_each_chunk(
        launch, [&](const float* image, Offsets pixels, int64_t start, int worker, bool is_first) {
          multiply_({.a = image,
                     .rows = taps_,
                     .depth = pixels,
                     .b = y_.in(launch) + start,
                     .b_stride = result_.plane_size(),
                     .c = sums_.of(launch, worker),
                     .c_stride = filter_block_size(),
                     .blocks = result_.blocks(),
                     .accumulate = !is_first,
                     .b_ahead = std::ssize(pixels) * result_.block});
        });
    sums_.add_up(launch);
  }

 private:
  PartialSums sums_{};
};

}  // namespace

bool can_run_direct(const Machine& machine, const Convolution& conv) {
  if (conv.pass == Pass::backward_data || conv.groups != 1) return false;
  const Blocked padded(padded_shape(conv), block_of_x(machine, conv));
  return padded.pixels <= INT32_MAX / (padded.blocks() * padded.block);
}

bool suits_direct(const Machine& machine, const Convolution& conv) {
  if (!can_run_direct(machine, conv)) return false;
  // oneDNN generates no code for blocks of 4.
  return block_of_x(machine, conv) == 1 || machine.isa == Isa::baseline;
}

std::unique_ptr<Kernel> prepare_direct(const Machine& machine, const Group& group,
                                       const Convolution& conv) {
  if (conv.pass == Pass::forward) return std::make_unique<Forward>(machine, group, conv);
  return std::make_unique<BackwardWeights>(machine, group, conv);
}

}  // namespace tenon::cpu::spatial
