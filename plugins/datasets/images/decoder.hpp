// What the decoders of JPEG and PNG have in common.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>

namespace tenon::images {

/// Red, green, blue and a byte that means nothing.
constexpr int64_t pixel_bytes = 4;

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Size&) const = default;
};

/// What makes stored pixels upright: first the transposition, then the mirrors.
struct Orientation {
  bool transposes = false;
  bool mirrors_x = false;
  bool mirrors_y = false;
};

/// From EXIF data, which starts with a TIFF header. Data that is damaged changes nothing.
Orientation exif_orientation(std::span<const uint8_t> exif);

struct ImageHeader {
  Size size{};  ///< as stored
  Orientation orientation{};
  bool is_grey = false;
  int64_t most_reduction = 1;  ///< the decoder can divide the size by powers of 2 up to this
  int64_t decoder_bytes = 0;   ///< what the library takes for the whole image, beyond some rows

  Size upright() const { return orientation.transposes ? Size{size.width, size.height} : size; }
  Size reduced(int64_t by) const {
    return {(size.height + by - 1) / by, (size.width + by - 1) / by};
  }
};

/// Failures do not name the file.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  virtual ImageHeader read_header() = 0;
  /// Follows read_header(). What is transparent is laid on white.
  virtual void read_pixels(int64_t reduction, uint8_t* pixels) = 0;
};

/// The file stays the caller's.
std::unique_ptr<Decoder> jpeg_decoder(std::FILE* file);
std::unique_ptr<Decoder> png_decoder(std::FILE* file);

}  // namespace tenon::images
