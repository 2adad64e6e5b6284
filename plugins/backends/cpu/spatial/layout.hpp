// The cpu backend's tagged layouts.
//
// Convolutions keep a tensor [batch, channels, pixels...] channel-blocked: as a row-major
// [batch, blocks, pixels..., block], where a block is as many channels as fill one vector. The
// channels that pad the last block are always 0, and whoever writes the tensor sees to that.
#pragma once

#include <cstring>
#include <tenon/plugin/layout.hpp>

namespace tenon::cpu {

// A tag up to largest_block is that of a channel-blocked tensor, and is its block. The others lay
// out weights for one kernel, and whoever does not know them asks for strides.
inline constexpr int64_t largest_block = 16;
inline constexpr uint64_t filters_tag = 32;                      ///< see filters_layout()
inline constexpr uint64_t first_dense_tag = 64;                  ///< for matrix products
inline constexpr uint64_t first_onednn_tag = uint64_t{1} << 32;  ///< and all above

inline bool is_blocked(const Layout& layout) {
  return layout.tag != 0 && layout.tag <= largest_block;
}
/// Whether spatial/ converts from and to it.
inline bool is_spatial_tag(uint64_t tag) {
  return tag != 0 && (tag < first_dense_tag || tag >= first_onednn_tag);
}

/// The axes of a channel-blocked tensor in memory: [batch, blocks, pixels..., block].
inline Shape blocked_shape(ShapeView shape, int64_t block) {
  Shape result = to_shape(shape);
  result[1] = (shape[1] + block - 1) / block;
  result.push_back(block);
  return result;
}

/// std::copy_n for a block or less, at which size a call would cost more than the copy.
template <class T>
void copy_lanes(const T* from, int64_t count, T* to) {
  for (; count >= 4; count -= 4, from += 4, to += 4) {
    std::memcpy(to, from, 4 * sizeof(T));
    asm("" : "+r"(to));  // or the compiler makes the loop a call again
  }
  if (count > 0) std::copy_n(from, count, to);
}

/// The channels of one block that are not padding.
struct Channels {
  int64_t first = 0;
  int64_t count = 0;
};

/// The extents of a channel-blocked tensor, of rank 2 or more.
struct Blocked {
  int64_t batch;
  int64_t channels;
  int64_t pixels;
  int64_t block;

  Blocked(ShapeView shape, int64_t block)
      : batch(shape[0]),
        channels(shape[1]),
        pixels(element_count(shape.subspan(2))),
        block(block) {}
  Blocked(ShapeView shape, const Layout& layout)
      : Blocked(shape, static_cast<int64_t>(layout.tag)) {}

  int64_t blocks() const { return (channels + block - 1) / block; }
  /// A plane is one block of one image.
  int64_t planes() const { return batch * blocks(); }
  int64_t plane_size() const { return pixels * block; }
  /// Padding included.
  int64_t size() const { return planes() * plane_size(); }
  Channels channels_of(int64_t plane) const {
    const int64_t first = plane % blocks() * block;
    return {first, std::min(block, channels - first)};
  }
  bool is_padded() const { return channels % block != 0; }

  Layout layout(DType dtype = DType::float32) const {
    const int64_t bytes = element_count(Shape{batch, blocks(), pixels, block, size_of(dtype)});
    return {static_cast<uint64_t>(block), {}, static_cast<uint64_t>(bytes)};
  }

  /// For a kernel that has written whole blocks with a function that does not keep 0.
  void clear_padding(void* data, int64_t element_bytes) const {
    if (!is_padded()) return;
    const int64_t kept = channels % block;
    for (int64_t image = 1; image <= batch; ++image) {
      const int64_t last_plane = (image * blocks() - 1) * plane_size();
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        std::memset(static_cast<char*>(data) + (last_plane + pixel * block + kept) * element_bytes,
                    0, (block - kept) * element_bytes);
      }
    }
  }
};

/// Weights [out, in, taps...] as a row-major [blocks of out, in, taps..., block]: channel-blocked,
/// were they one image with a channel for each filter.
inline Layout filters_layout(ShapeView weights, int64_t block) {
  const Blocked filters(Shape{1, weights[0], element_count(weights.subspan(1))}, block);
  return {filters_tag, {}, filters.layout().bytes};
}

}  // namespace tenon::cpu
