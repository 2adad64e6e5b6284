#include "image_files.hpp"

#include <png.h>

#include <cstdio>
#include <cstdlib>

// This needs <cstdio> first.
#include <jpeglib.h>

namespace tenon::test {
namespace {

std::vector<unsigned char> row_of(const Drawing& drawing, int y, int bits) {
  std::vector<unsigned char> row;
  for (int x = 0; x < drawing.width; ++x) {
    for (const int sample : drawing.at(y, x)) {
      if (bits == 16) row.push_back(sample >> 8);
      row.push_back(sample);
    }
  }
  return row;
}

}  // namespace

std::string jpeg(const Drawing& drawing, const Saving& saving) {
  jpeg_compress_struct writer{};
  jpeg_error_mgr errors{};
  writer.err = jpeg_std_error(&errors);
  jpeg_create_compress(&writer);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&writer, &bytes, &size);
  writer.image_height = drawing.height;
  writer.image_width = drawing.width;
  const size_t samples = drawing.at(0, 0).size();
  writer.input_components = static_cast<int>(samples);
  writer.in_color_space = samples == 1 ? JCS_GRAYSCALE : samples == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&writer);
  jpeg_set_quality(&writer, 100, TRUE);
  if (saving.is_progressive) jpeg_simple_progression(&writer);
  jpeg_start_compress(&writer, TRUE);
  if (!saving.exif.empty()) {
    const std::string marker = std::string("Exif\0\0", 6) + saving.exif;
    jpeg_write_marker(&writer, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()),
                      marker.size());
  }
  for (int y = 0; y < drawing.height; ++y) {
    std::vector<unsigned char> row = row_of(drawing, y, 8);
    JSAMPROW start = row.data();
    jpeg_write_scanlines(&writer, &start, 1);
  }
  jpeg_finish_compress(&writer);
  jpeg_destroy_compress(&writer);
  std::string file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

std::string png(const Drawing& drawing, const Saving& saving) {
  std::string file;
  png_structp writer = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(writer);
  const auto append = [](png_structp from, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(from))->append(bytes, bytes + count);
  };
  png_set_write_fn(writer, &file, append, [](png_structp) {});
  const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                       PNG_COLOR_TYPE_RGBA};
  png_set_IHDR(writer, info, drawing.width, drawing.height, saving.bits,
               saving.has_palette ? PNG_COLOR_TYPE_PALETTE : types[drawing.at(0, 0).size() - 1],
               saving.is_progressive ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 0, 0);
  if (saving.has_palette) {
    const png_color colours[] = {{255, 0, 0}, {0, 0, 255}, {0, 0, 0}};
    const png_byte alphas[] = {255, 255, 0};
    png_set_PLTE(writer, info, colours, 3);
    png_set_tRNS(writer, info, alphas, 3, nullptr);
  }
  std::vector<png_byte> exif(saving.exif.begin(), saving.exif.end());
  if (!exif.empty()) png_set_eXIf_1(writer, info, exif.size(), exif.data());
  png_write_info(writer, info);
  png_set_packing(writer);
  for (int pass = png_set_interlace_handling(writer); pass > 0; --pass) {
    for (int y = 0; y < drawing.height; ++y) {
      png_write_row(writer, row_of(drawing, y, saving.bits).data());
    }
  }
  png_write_end(writer, nullptr);
  png_destroy_write_struct(&writer, &info);
  return file;
}

std::string exif_with_orientation(char orientation, bool is_big_endian) {
  if (is_big_endian) {
    return {'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0};
  }
  return {'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0, 0x12, 1, 3, 0, 1, 0, 0, 0, orientation, 0, 0, 0};
}

}  // namespace tenon::test
