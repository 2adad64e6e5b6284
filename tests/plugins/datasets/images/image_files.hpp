// The bytes of JPEG and PNG files, made without the code under test.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tenon::test {

struct Drawing {
  int height;
  int width;
  /// A pixel's samples: grey, grey and alpha, RGB, and RGBA or CMYK.
  std::function<std::vector<int>(int y, int x)> at;
};

struct Saving {
  bool is_progressive = false;  ///< or interlaced
  std::string exif{};
  int bits = 8;
  bool has_palette = false;  ///< of red, blue and a transparent black
};

std::string jpeg(const Drawing& drawing, const Saving& saving = {});
std::string png(const Drawing& drawing, const Saving& saving = {});

std::string exif_with_orientation(char orientation, bool is_big_endian);

}  // namespace tenon::test
