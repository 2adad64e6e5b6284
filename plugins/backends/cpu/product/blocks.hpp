// The inner loops of matrix products: one thread, on blocks that the caller has sized for the
// cache.
#pragma once

#include "machine.hpp"
#include "parallel.hpp"

namespace tenon::cpu {

struct Matrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Matrix from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// A right operand, cut into panels of BlockKernels::panel_width columns. Its rows are read in
/// whole vectors, so they must be padded to that.
struct Panels {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t panel_stride = 0;
};

inline constexpr int64_t line_floats = 16;

/// The rows of a result that are kept in registers together.
inline constexpr int64_t tile_rows = 6;

/// Memory that is about to be needed: `runs` runs of `length` floats, `stride` apart.
struct Upcoming {
  const float* data = nullptr;
  int64_t runs = 0;
  int64_t length = 0;
  int64_t stride = 0;

  Upcoming piece(int64_t part, int64_t parts) const {
    const Range own = share(runs, part, parts);
    return {data + own.begin * stride, own.size(), length, stride};
  }
};

/// result = left [rows, depth] x right [depth, columns] + addend.
struct Block {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix left;
  Panels right;
  float* result;
  int64_t result_stride;
  const float* addend = nullptr;  ///< may be the result itself
  int64_t addend_stride = 0;      ///< 0 for a bias
  // Fetched into the cache meanwhile: a region, and the first line of each row of each panel.
  Upcoming next_left{};
  Panels next_right{};
};

struct BlockKernels {
  int64_t lanes;
  int64_t panel_width;

  void (*multiply)(const Block& block);
  /// Fills packed_size() floats, aligned to a vector, with what packed() describes.
  void (*pack_right)(Matrix from, int64_t depth, int64_t columns, float* to);
  /// For a left operand whose rows lie side by side (row stride 1). Each tile_rows of them become a
  /// row-major [depth, tile_rows].
  void (*pack_left)(Matrix from, int64_t rows, int64_t depth, float* to);
  /// to[column * to_stride + row] = from[row * from_stride + column], bit for bit.
  void (*transpose)(const float* from, int64_t from_stride, int64_t rows, int64_t columns,
                    float* to, int64_t to_stride);

  Panels packed(const float* data, int64_t depth, int64_t columns) const {
    const int64_t width = std::min(panel_width, round_up(columns, lanes));
    return {data, width, depth * width};
  }
  int64_t packed_size(int64_t depth, int64_t columns) const {
    return ceil_div(columns, panel_width) * packed(nullptr, depth, columns).panel_stride;
  }
  Panels pack(Matrix from, int64_t depth, int64_t columns, float* to) const {
    pack_right(from, depth, columns, to);
    return packed(to, depth, columns);
  }
};

const BlockKernels& block_kernels(Isa isa);

}  // namespace tenon::cpu
