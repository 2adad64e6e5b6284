// The transforms of Winograd's F(4x4, 3x3), as in Lavin and Gray (arXiv 1509.09308). With them,
//   a 4x4 tile of y = A^T [(G filter G^T) . (B^T patch B)] A, for the 6x6 patch of x under it;
//   the filter's gradient = G^T [the sum over tiles of (A dy A^T) . (B^T patch B)] G.
// Each of the 36 elementwise products, summed over channels or tiles, is a matrix product.
#pragma once

#include "machine.hpp"
#include "parallel.hpp"
#include "spatial/epilogue.hpp"

namespace tenon::cpu::spatial {

inline constexpr int64_t tile_size = 4;
inline constexpr int64_t points = 36;

/// Transformed items (tiles or filters) of one block of channels. The block for a point of an item
/// starts at data[point stride + item block].
struct Spectrum {
  float* data;
  int64_t stride;
};

/// How tiles, numbered through the whole batch, lie on a channel-blocked tensor.
struct Tiling {
  int64_t down;  ///< tiles in an image
  int64_t across;
  int64_t height;
  int64_t width;
  int64_t image_size;  ///< in floats
  int64_t top = 0;     ///< where the first tile starts
  int64_t left = 0;
};

/// Tensors are given by one plane of their first image, and a filter is 9 blocks in a row.
struct WinogradTransforms {
  void (*from_patches)(const Tiling& tiling, Range tiles, const float* x, Spectrum to);
  void (*from_gradient)(const Tiling& tiling, Range tiles, const float* dy, Spectrum to);
  /// The filters start `step` apart. With `flip` each is turned by half a circle.
  void (*from_filters)(const float* filters, int64_t count, int64_t step, bool flip, Spectrum to);
  /// The plane starts at y[offset].
  void (*to_tiles)(Spectrum from, const Tiling& tiling, Range tiles, const Epilogue& epilogue,
                   Channels channels, float* y, int64_t offset);
  /// Of the sum of `parts` spectra that start `step` apart.
  void (*to_filters)(Spectrum from, int64_t parts, int64_t step, int64_t count, float* filters);
};

const WinogradTransforms& winograd_transforms(Isa isa);

}  // namespace tenon::cpu::spatial
