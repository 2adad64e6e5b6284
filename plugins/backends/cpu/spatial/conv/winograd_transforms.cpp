#include "spatial/conv/winograd_transforms.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spatial/conv/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "simd.hpp"
#include "spatial/blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::spatial::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. These round several times less
// than the usual 1 and 2.
constexpr float a = 0.625F;
constexpr float b = 1.5F;
constexpr float aa = a * a;
constexpr float bb = b * b;
// For each finite point, 1 / the product of its distances from the others.
constexpr float at_0 = 1 / (aa * bb);
constexpr float at_a = 1 / (2 * aa * (aa - bb));
constexpr float at_b = 1 / (2 * bb * (bb - aa));

template <size_t Count>
using Line = std::array<Block, Count>;

// k x + y
HWY_INLINE Block axpy(float k, Block x, Block y) { return hn::MulAdd(splat(k), x, y); }

HWY_INLINE Line<6> times_bt(const Line<6>& x) {
  const Block even_a = axpy(-bb, x[2], x[4]);
  const Block odd_a = axpy(-bb, x[1], x[3]);
  const Block even_b = axpy(-aa, x[2], x[4]);
  const Block odd_b = axpy(-aa, x[1], x[3]);
  return {axpy(-aa, axpy(-bb, x[0], x[2]), even_a),
          axpy(a, odd_a, even_a),
          axpy(-a, odd_a, even_a),
          axpy(b, odd_b, even_b),
          axpy(-b, odd_b, even_b),
          axpy(-aa, odd_a, axpy(-bb, x[3], x[5]))};
}

HWY_INLINE Line<6> times_a(const Line<4>& x) {
  const Block even_a = axpy(aa, x[2], x[0]);
  const Block odd_a = axpy(aa, x[3], x[1]);
  const Block even_b = axpy(bb, x[2], x[0]);
  const Block odd_b = axpy(bb, x[3], x[1]);
  return {x[0],
          axpy(a, odd_a, even_a),
          axpy(-a, odd_a, even_a),
          axpy(b, odd_b, even_b),
          axpy(-b, odd_b, even_b),
          x[3]};
}

HWY_INLINE Line<4> times_at(const Line<6>& x) {
  const Block even_a = x[1] + x[2];
  const Block odd_a = x[1] - x[2];
  const Block even_b = x[3] + x[4];
  const Block odd_b = x[3] - x[4];
  return {x[0] + even_a + even_b, axpy(a, odd_a, splat(b) * odd_b),
          axpy(aa, even_a, splat(bb) * even_b), axpy(aa * a, odd_a, axpy(bb * b, odd_b, x[5]))};
}

HWY_INLINE Line<6> times_g(const Line<3>& x) {
  const Block even_a = splat(at_a) * axpy(aa, x[2], x[0]);
  const Block even_b = splat(at_b) * axpy(bb, x[2], x[0]);
  return {
      splat(at_0) * x[0],           axpy(at_a * a, x[1], even_a),  axpy(-at_a * a, x[1], even_a),
      axpy(at_b * b, x[1], even_b), axpy(-at_b * b, x[1], even_b), x[2]};
}

HWY_INLINE Line<3> times_gt(const Line<6>& x) {
  const Block even_a = splat(at_a) * (x[1] + x[2]);
  const Block even_b = splat(at_b) * (x[3] + x[4]);
  return {axpy(at_0, x[0], even_a + even_b),
          axpy(at_a * a, x[1] - x[2], splat(at_b * b) * (x[3] - x[4])),
          axpy(aa, even_a, axpy(bb, even_b, x[5]))};
}

// M X M^T, where Times multiplies by M. X comes from get(row, column), and the result goes to
// put(row, column, value).
template <size_t In, size_t Out, Line<Out> (*Times)(const Line<In>&), class Get, class Put>
HWY_INLINE void transform(const Get& get, const Put& put) {
  Line<Out> half[In];
  Line<In> line;
#pragma GCC unroll 6
  for (size_t column = 0; column < In; ++column) {
#pragma GCC unroll 6
    for (size_t row = 0; row < In; ++row) line[row] = get(row, column);
    half[column] = Times(line);
  }
#pragma GCC unroll 6
  for (size_t row = 0; row < Out; ++row) {
#pragma GCC unroll 6
    for (size_t column = 0; column < In; ++column) line[column] = half[column][row];
    const Line<Out> result = Times(line);
#pragma GCC unroll 6
    for (size_t column = 0; column < Out; ++column) put(row, column, result[column]);
  }
}

// One item of a spectrum, as both a `get` and a `put`.
struct Item {
  Spectrum spectrum;
  int64_t index;

  HWY_INLINE float* at(int64_t row, int64_t column) const {
    return spectrum.data + (6 * row + column) * spectrum.stride + index * block;
  }
  HWY_INLINE Block operator()(int64_t row, int64_t column) const { return load(at(row, column)); }
  HWY_INLINE void operator()(int64_t row, int64_t column, Block value) const {
    store(value, at(row, column));
  }
};

class Tile {
 public:
  HWY_INLINE Tile(const Tiling& tiling, int64_t index)
      : tiling_(tiling),
        image_(index / tiling.across / tiling.down),
        top_(tiling.top + index / tiling.across % tiling.down * tile_size),
        left_(tiling.left + index % tiling.across * tile_size) {}

  HWY_INLINE void next() {
    if ((left_ += tile_size) < tiling_.left + tiling_.across * tile_size) return;
    left_ = tiling_.left;
    if ((top_ += tile_size) < tiling_.top + tiling_.down * tile_size) return;
    top_ = tiling_.top;
    ++image_;
  }

  // Whether the image has that pixel.
  HWY_INLINE bool has(int64_t row, int64_t column) const {
    return static_cast<uint64_t>(top_ + row) < static_cast<uint64_t>(tiling_.height) &&
           static_cast<uint64_t>(left_ + column) < static_cast<uint64_t>(tiling_.width);
  }
  HWY_INLINE int64_t offset(int64_t row, int64_t column) const {
    return image_ * tiling_.image_size + ((top_ + row) * tiling_.width + left_ + column) * block;
  }

 private:
  const Tiling tiling_;
  int64_t image_;
  int64_t top_;
  int64_t left_;
};

template <size_t In, Line<6> (*Times)(const Line<In>&)>
void from_tiles(const Tiling& tiling, Range tiles, const float* x, Spectrum to) {
  Tile tile(tiling, tiles.begin);
  for (int64_t index = 0; index < tiles.size(); ++index, tile.next()) {
    // The next block of channels has its turn next.
    const float* ahead = x + tiling.height * tiling.width * block;
    for (size_t row = In - tile_size; row < In; ++row) {
#pragma GCC unroll 4
      for (int64_t column = 0; column < tile_size; ++column) {
        __builtin_prefetch(ahead + tile.offset(row, column), 0, 2);
      }
    }
    if (tile.has(0, 0) && tile.has(In - 1, In - 1)) {
      const float* corner = x + tile.offset(0, 0);
      const int64_t line = tiling.width * block;
      transform<In, 6, Times>([&](int64_t row, int64_t column)
                                  HWY_ATTR { return load(corner + row * line + column * block); },
                              Item{to, index});
      continue;
    }
    transform<In, 6, Times>(
        [&](int64_t row, int64_t column) HWY_ATTR {
          return tile.has(row, column) ? load(x + tile.offset(row, column)) : splat(0);
        },
        Item{to, index});
  }
}

void from_filters(const float* filters, int64_t count, int64_t step, bool flip, Spectrum to) {
  const int64_t tap_step = flip ? -block : block;
  for (int64_t index = 0; index < count; ++index) {
    const float* centre = filters + index * step + 4 * block;
    for (int64_t tap = -4; tap <= 4; ++tap) __builtin_prefetch(centre + 6 * step + tap * block);
    transform<3, 6, times_g>(
        [&](int64_t row, int64_t column)
            HWY_ATTR { return load(centre + (3 * row + column - 4) * tap_step); },
        Item{to, index});
  }
}

void to_tiles(Spectrum from, const Tiling& tiling, Range tiles, const Epilogue& epilogue,
              Channels channels, float* y, int64_t offset) {
  const BlockEpilogue finished(epilogue, channels);
  Tile tile(tiling, tiles.begin);
  for (int64_t index = 0; index < tiles.size(); ++index, tile.next()) {
    transform<6, 4, times_at>(Item{from, index},
                              [&](int64_t row, int64_t column, Block value) HWY_ATTR {
                                const int64_t at = offset + tile.offset(row, column);
                                if (tile.has(row, column)) store(finished(value, at), y + at);
                              });
  }
}

void to_filters(Spectrum from, int64_t parts, int64_t step, int64_t count, float* filters) {
  for (int64_t part = 0; part < parts; ++part, from.data += step) {
    for (int64_t index = 0; index < count; ++index) {
      transform<6, 3, times_gt>(Item{from, index},
                                [&](int64_t row, int64_t column, Block value) HWY_ATTR {
                                  float* to = filters + (9 * index + 3 * row + column) * block;
                                  store(part == 0 ? value : value + load(to), to);
                                });
    }
  }
}

constexpr WinogradTransforms loops{from_tiles<6, times_bt>, from_tiles<4, times_a>, from_filters,
                                   to_tiles, to_filters};

}  // namespace
}  // namespace tenon::cpu::spatial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::spatial {

const WinogradTransforms& winograd_transforms(Isa isa) { return *TENON_FOR_ISA(isa, loops); }

}  // namespace tenon::cpu::spatial
#endif
