// Transformed operands are 2 to 4 times their size, so only one is ever kept whole, and the others
// are made a cache-sized piece at a time. With many tiles that one is the filters, and workers
// divide the tiles. With few it is the patches, and workers divide the output channels.
#include "spatial/conv/winograd.hpp"

#include "spatial/conv/block_product.hpp"
#include "spatial/conv/winograd_transforms.hpp"

namespace tenon::cpu::spatial {
namespace {

// How much is made at a time. More amortises a pass over the other operand; less stays in cache.
constexpr int64_t panel_channels = 32;             // of the output
constexpr int64_t filtered_tiles = 6 * row_group;  // from patches made on the spot
constexpr int64_t panel_tiles = 16 * row_group;    // from patches made ahead
constexpr int64_t filter_channels = 64;            // of the input, for filters that are used once
constexpr int64_t summed_tiles = 72;               // for the filters' gradient
constexpr int64_t gradient_channels = 12 * row_group;  // of the input, likewise

// Spectra in scratch, as [points, blocks, items, block].
struct Spectra {
  Scratch scratch{};
  int64_t block = 0;
  int64_t block_stride = 0;
  int64_t point_stride = 0;

  Spectrum at(const Launch& launch, int64_t piece, int64_t block_index = 0,
              int64_t item = 0) const {
    return {scratch.in(launch, piece) + block_index * block_stride + item * block, point_stride};
  }
};

int64_t tiles_along(ShapeView shape, size_t axis) { return ceil_div(shape[axis], tile_size); }
int64_t tile_count(ShapeView shape) {
  return shape[0] * tiles_along(shape, 2) * tiles_along(shape, 3);
}

// Patches are taken from `in`, and tiles from or for `out`: x and y, but the other way round for
// the gradient of x, which is a convolution of dy with flipped filters.
class WinogradKernel : public ConvolutionKernel {
 protected:
  WinogradKernel(const Machine& machine, const Group& group, const Convolution& conv)
      : WinogradKernel(machine, group, conv, conv.pass == Pass::backward_data) {}

  Spectra reserve_spectra(int64_t blocks, int64_t items, int64_t pieces) {
    // Strides are odd in blocks, so that the points of an item fall in different sets of a cache.
    const int64_t block_stride = (items | 1) * in_.block;
    const int64_t point_stride = (blocks * (items | 1) | 1) * in_.block;
    return {reserve(points * point_stride, pieces), in_.block, block_stride, point_stride};
  }

  // For all tiles, or else for this many on each worker.
  void reserve_patches(bool whole, int64_t tiles) {
    patches_ = reserve_spectra(in_.blocks(), whole ? tiles_ : tiles, whole ? 1 : workers_);
    for (int64_t channel = 0; channel < in_.channels; ++channel) {
      channel_offsets_.push_back(channel / in_.block * patches_.block_stride + channel % in_.block);
    }
    for (int64_t tile = 0; tile < tiles; ++tile) tile_offsets_.push_back(tile * in_.block);
  }

  void transform_patches(const Launch& launch, const float* in, Range tiles, int worker) const {
    for (int64_t block = 0; block < in_.blocks(); ++block) {
      transforms_.from_patches(patch_tiling_, tiles, in + block * in_.plane_size(),
                               patches_.at(launch, worker, block));
    }
  }
  void transform_all_patches(const Launch& launch, const float* in) const {
    parallel_for(workers_, in_.blocks() * tiles_, [&](Range range, int /*worker*/) {
      for_each_row(range, tiles_, [&](int64_t block, Range tiles) {
        transforms_.from_patches(patch_tiling_, tiles, in + block * in_.plane_size(),
                                 patches_.at(launch, 0, block, tiles.begin));
      });
    });
  }

  // The product at each point; `product` is that at the first.
  void multiply(BlockProduct product, const Spectra& b, const Spectra& c) const {
    product.b_stride = b.block_stride;
    product.c_stride = c.block_stride;
    product.b_ahead = b.point_stride;
    for (int64_t point = 0; point < points; ++point) {
      multiply_(product);
      product.a += patches_.point_stride;
      product.b += b.point_stride;
      product.c += c.point_stride;
    }
  }

  // Panels are runs of output blocks. Those that workers divide come out even among them.
  int64_t panel_count(bool divided) const {
    const int64_t least = ceil_div(out_.blocks(), panel_channels / out_.block);
    return divided ? std::min(round_up(least, workers_), out_.blocks()) : least;
  }

  const WinogradTransforms& transforms_;
  const Blocked in_;
  const Blocked out_;
  const int64_t tiles_;
  const int workers_;
  const Tiling out_tiling_;
  Spectra patches_;
  std::vector<int32_t> channel_offsets_;  // in patches_
  std::vector<int32_t> tile_offsets_;

 private:
  WinogradKernel(const Machine& machine, const Group& group, const Convolution& conv, bool swapped)
      : WinogradKernel(machine, group, conv, swapped ? conv.y.shape : conv.x.shape,
                       swapped ? conv.x.shape : conv.y.shape) {
    const Shape& pads = conv.window.pads_before;
    patch_tiling_.top = swapped ? pads[0] - 2 : -pads[0];
    patch_tiling_.left = swapped ? pads[1] - 2 : -pads[1];
    if (swapped) {
      lay_out(group, conv, out_.layout(), Blocked(conv.weights.shape, in_.block).layout(),
              in_.layout());
    } else {
      lay_out(group, conv, in_.layout(), filters_layout(conv.weights.shape, in_.block),
              out_.layout());
    }
  }

  WinogradKernel(const Machine& machine, const Group& group, const Convolution& conv, ShapeView in,
                 ShapeView out)
      : ConvolutionKernel(machine, group, conv, "winograd"),
        transforms_(winograd_transforms(machine.isa)),
        in_(in, machine.lanes()),
        out_(out, machine.lanes()),
        tiles_(tile_count(out)),
        workers_(workers_for(machine, std::max(ceil_div(tiles_, row_group), out_.blocks()))),
        out_tiling_{tiles_along(out, 2), tiles_along(out, 3), out[2], out[3],
                    out_.blocks() * out_.plane_size()},
        multiply_(block_product(machine.isa)),
        patch_tiling_{out_tiling_.down, out_tiling_.across, in[2], in[3],
                      in_.blocks() * in_.plane_size()} {}

  Multiply multiply_;
  Tiling patch_tiling_;
};

// The forward pass, or the gradient of x.
class Filtering final : public WinogradKernel {
 public:
  Filtering(const Machine& machine, const Group& group, const Convolution& conv)
      : WinogradKernel(machine, group, conv),
        flip_(conv.pass == Pass::backward_data),
        few_tiles_(tiles_ <= out_.channels),
        panels_(panel_count(few_tiles_)),
        batches_(few_tiles_ ? ceil_div(tiles_, panel_tiles)
                            : round_up(ceil_div(tiles_, filtered_tiles), workers_)),
        depth_(few_tiles_ && batches_ == 1 ? std::min(in_.channels, filter_channels)
                                           : in_.channels) {
    const int64_t panel = ceil_div(out_.blocks(), panels_);
    const int64_t batch = round_up(ceil_div(tiles_, batches_), row_group);
    reserve_patches(few_tiles_, batch);
    filters_ = few_tiles_ ? reserve_spectra(panel, depth_, workers_)
                          : reserve_spectra(out_.blocks(), depth_, 1);
    products_ = reserve_spectra(panel, batch, workers_);
  }

  void launch(const Launch& launch) override {
    const float* in = (flip_ ? y_ : x_).in(launch);
    finish_ = epilogue(launch);
    if (few_tiles_) {
      transform_all_patches(launch, in);
      parallel_tasks(workers_, panels_, [&](int64_t panel, int worker) {
        compute_panel(launch, share(out_.blocks(), panel, panels_), worker);
      });
      return;
    }
    parallel_tasks(workers_, out_.blocks(), [&](int64_t block, int /*worker*/) {
      transform_filters(launch, block, {0, depth_}, filters_.at(launch, 0, block));
    });
    parallel_tasks(workers_, batches_, [&](int64_t batch, int worker) {
      const Range tiles = share(tiles_, batch, batches_, row_group);
      transform_patches(launch, in, tiles, worker);
      for (int64_t panel = 0; panel < panels_; ++panel) {
        const Range blocks = share(out_.blocks(), panel, panels_);
        compute(launch, tiles, patches_.at(launch, worker), blocks,
                filters_.at(launch, 0, blocks.begin), {0, depth_}, worker);
      }
    });
  }

 private:
  // Filters lie as [output blocks, input channels], or those to flip the other way round.
  void transform_filters(const Launch& launch, int64_t block, Range channels, Spectrum to) const {
    const int64_t filter = 9 * in_.block;
    const int64_t step = (flip_ ? out_.blocks() : 1) * filter;
    const int64_t first = block * (flip_ ? 1 : in_.channels) * filter + channels.begin * step;
    transforms_.from_filters(weights_.in(launch) + first, channels.size(), step, flip_, to);
  }

  void compute_panel(const Launch& launch, Range blocks, int worker) const {
    for (int64_t first = 0; first < in_.channels; first += depth_) {
      const Range channels{first, std::min(first + depth_, in_.channels)};
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        transform_filters(launch, block, channels,
                          filters_.at(launch, worker, block - blocks.begin));
      }
      for (int64_t batch = 0; batch < batches_; ++batch) {
        const Range tiles = share(tiles_, batch, batches_, row_group);
        compute(launch, tiles, patches_.at(launch, 0, 0, tiles.begin), blocks,
                filters_.at(launch, worker), channels, worker);
      }
    }
  }

  // Adds the part of these input channels, and after the last of them writes the tiles.
  void compute(const Launch& launch, Range tiles, Spectrum patches, Range blocks, Spectrum filters,
               Range channels, int worker) const {
    multiply({.a = patches.data,
              .rows = Offsets(tile_offsets_).first(tiles.size()),
              .depth = Offsets(channel_offsets_).subspan(channels.begin, channels.size()),
              .b = filters.data,
              .c = products_.at(launch, worker).data,
              .blocks = blocks.size(),
              .accumulate = channels.begin > 0},
             filters_, products_);
    if (channels.end < in_.channels) return;
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      transforms_.to_tiles(products_.at(launch, worker, block - blocks.begin), out_tiling_, tiles,
                           finish_, out_.channels_of(block), launch.out<float>(),
                           block * out_.plane_size());
    }
  }

  bool flip_;
  bool few_tiles_;
  int64_t panels_;
  int64_t batches_;  // of tiles
  int64_t depth_;    // input channels at a time
  Spectra filters_;
  Spectra products_;
  Epilogue finish_;  // of the launch under way
};

class BackwardWeights final : public WinogradKernel {
 public:
  BackwardWeights(const Machine& machine, const Group& group, const Convolution& conv)
      : WinogradKernel(machine, group, conv),
        few_tiles_(tiles_ <= workers_ * out_.channels),
        panels_(panel_count(few_tiles_)) {
    const int64_t panel = ceil_div(out_.blocks(), panels_);
    const int64_t tiles = few_tiles_ ? tiles_ : std::min(tiles_, summed_tiles);
    reserve_patches(few_tiles_, tiles);
    gradients_ = reserve_spectra(panel, tiles, workers_);
    sums_ = few_tiles_ ? reserve_spectra(panel, gradient_channels, workers_)
                       : reserve_spectra(out_.blocks(), in_.channels, workers_);
  }

  void launch(const Launch& launch) override {
    if (few_tiles_) {
      transform_all_patches(launch, x_.in(launch));
      parallel_tasks(workers_, panels_, [&](int64_t panel, int worker) {
        compute_panel(launch, share(out_.blocks(), panel, panels_), worker);
      });
      return;
    }
    parallel_for(workers_, tiles_,
                 [&](Range tiles, int worker) { sum_tiles(launch, tiles, worker); });
    parallel_tasks(workers_, out_.blocks(), [&](int64_t block, int /*worker*/) {
      transforms_.to_filters(sums_.at(launch, 0, block), workers_, sums_.scratch.stride,
                             in_.channels, filter(launch, block, 0));
    });
  }

 private:
  float* filter(const Launch& launch, int64_t block, int64_t channel) const {
    return launch.out<float>() + (block * in_.channels + channel) * 9 * in_.block;
  }

  void transform_gradients(const Launch& launch, Range tiles, Range blocks, int worker) const {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      transforms_.from_gradient(out_tiling_, tiles, y_.in(launch) + block * out_.plane_size(),
                                gradients_.at(launch, worker, block - blocks.begin));
    }
  }

  void compute_panel(const Launch& launch, Range blocks, int worker) const {
    transform_gradients(launch, {0, tiles_}, blocks, worker);
    for (int64_t first = 0; first < in_.channels; first += gradient_channels) {
      const int64_t count = std::min(gradient_channels, in_.channels - first);
      multiply({.a = patches_.at(launch, 0).data,
                .rows = Offsets(channel_offsets_).subspan(first, count),
                .depth = tile_offsets_,
                .b = gradients_.at(launch, worker).data,
                .c = sums_.at(launch, worker).data,
                .blocks = blocks.size()},
               gradients_, sums_);
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        transforms_.to_filters(sums_.at(launch, worker, block - blocks.begin), 1, 0, count,
                               filter(launch, block, first));
      }
    }
  }

  void sum_tiles(const Launch& launch, Range all, int worker) const {
    for (int64_t first = all.begin; first < all.end; first += summed_tiles) {
      const Range tiles{first, std::min(first + summed_tiles, all.end)};
      transform_patches(launch, x_.in(launch), tiles, worker);
      for (int64_t panel = 0; panel < panels_; ++panel) {
        const Range blocks = share(out_.blocks(), panel, panels_);
        transform_gradients(launch, tiles, blocks, worker);
        multiply({.a = patches_.at(launch, worker).data,
                  .rows = channel_offsets_,
                  .depth = Offsets(tile_offsets_).first(tiles.size()),
                  .b = gradients_.at(launch, worker).data,
                  .c = sums_.at(launch, worker, blocks.begin).data,
                  .blocks = blocks.size(),
                  .accumulate = first != all.begin},
                 gradients_, sums_);
      }
    }
  }

  bool few_tiles_;
  int64_t panels_;
  Spectra gradients_;
  Spectra sums_;
};

}  // namespace

bool suits_winograd(const Machine& machine, const Convolution& conv) {
  const Shape ones{1, 1};
  if (conv.groups != 1 || conv.window.kernel != Shape{3, 3} || conv.window.strides != ones ||
      conv.window.dilations != ones) {
    return false;
  }
  // Transforms must be shared among enough channels and tiles, and tiles be at least half full.
  const Shape& tiled = conv.pass == Pass::backward_data ? conv.x.shape : conv.y.shape;
  const int64_t tiles = tile_count(tiled);
  const int64_t pixels = tiled[0] * tiled[2] * tiled[3];
  const auto [narrow, wide] = std::minmax(conv.x.shape[1], conv.y.shape[1]);
  const bool fits_offsets = wide < INT32_MAX / 2 / wide / machine.threads;
  return narrow >= 16 && tiles >= 2 * row_group && 2 * pixels >= tiles * tile_size * tile_size &&
         fits_offsets;
}

std::unique_ptr<Kernel> prepare_winograd(const Machine& machine, const Group& group,
                                         const Convolution& conv) {
  if (conv.pass == Pass::backward_weights) {
    return std::make_unique<BackwardWeights>(machine, group, conv);
  }
  return std::make_unique<Filtering>(machine, group, conv);
}

}  // namespace tenon::cpu::spatial
