#include "product/blocks.hpp"

#include <array>
#include <utility>

#include "simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "product/blocks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums, a row of the panel and one left element must all fit in the registers: 32 or 16.
constexpr int64_t tile_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int64_t panel_width = tile_vectors * lanes;

// The tile at (row, column) of the block.
template <int rows, int vectors, bool fetches_next = false>
void multiply_tile(const Block& block, int64_t row, int64_t column, const float* right) {
  const float* left[rows];
  Floats sums[rows][vectors];
#pragma GCC unroll 6
  for (int i = 0; i < rows; ++i) {
    left[i] = block.left.from(row + i, 0).data;
#pragma GCC unroll 4
    for (int j = 0; j < vectors; ++j) sums[i][j] = hn::Zero(floats);
  }

  const int64_t left_step = block.left.column_stride;
  const int64_t right_step = block.right.row_stride;
  const Panels& next = block.next_right;
  const float* ahead = next.data + column / panel_width * next.panel_stride;
  const int64_t ahead_step = next.row_stride;
  for (int64_t todo = block.depth, at = 0; todo > 0; --todo, at += left_step, right += right_step) {
    if constexpr (fetches_next) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
    }
    Floats panel[vectors];
#pragma GCC unroll 4
    for (int j = 0; j < vectors; ++j) panel[j] = hn::LoadU(floats, right + j * lanes);
#pragma GCC unroll 6
    for (int i = 0; i < rows; ++i) {
      const Floats factor = splat(left[i][at]);
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) sums[i][j] = hn::MulAdd(factor, panel[j], sums[i][j]);
    }
  }

  const int64_t result_stride = block.result_stride;
  float* const result = block.result + row * result_stride + column;
  if (block.addend) {
    const int64_t addend_stride = block.addend_stride;
    const float* const addend = block.addend + row * addend_stride + column;
#pragma GCC unroll 6
    for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) {
        sums[i][j] += hn::LoadU(floats, addend + i * addend_stride + j * lanes);
      }
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < vectors; ++j) {
      hn::StoreU(sums[i][j], floats, result + i * result_stride + j * lanes);
    }
  }
}

template <size_t... index>
constexpr auto tile_table(std::index_sequence<index...> /*indices*/) {
  return std::array{&multiply_tile<index / tile_vectors + 1, index % tile_vectors + 1>...};
}

auto tile_kernel(int64_t rows, int64_t columns) {
  static constexpr auto table = tile_table(std::make_index_sequence<tile_rows * tile_vectors>());
  return table[(rows - 1) * tile_vectors + (columns - 1) / lanes];
}

// A tile that ends inside a vector goes through a buffer.
void multiply_ragged_tile(const Block& block, int64_t row, int64_t rows, int64_t column,
                          const float* right) {
  const int64_t columns = block.columns - column;
  HWY_ALIGN float buffer[tile_rows * panel_width];
  const Block whole{rows,        columns, block.depth, block.left.from(row, 0),
                    block.right, buffer,  panel_width};
  tile_kernel(rows, columns)(whole, 0, 0, right);
  for (int64_t i = 0; i < rows; ++i) {
    for_vectors(columns, [&](auto at) HWY_ATTR {
      Floats sum = hn::Load(floats, buffer + i * panel_width + at.index);
      if (block.addend) sum += at.load(block.addend + (row + i) * block.addend_stride + column);
      at.store(sum, block.result + (row + i) * block.result_stride + column);
    });
  }
}

// Asks for a region's cache lines a few at a time, since a burst of misses would stall the sums.
class Prefetcher {
 public:
  Prefetcher(const Upcoming& region, int64_t turns)
      : region_(region),
        lines_a_turn_(ceil_div(region.runs * ceil_div(region.length, line_floats), turns)) {}

  void take_turn() {
    for (int64_t lines = lines_a_turn_; lines > 0 && region_.runs > 0; --lines) {
      __builtin_prefetch(region_.data + done_, 0, 2);
      done_ += line_floats;
      if (done_ < region_.length) continue;
      done_ = 0;
      region_.data += region_.stride;
      --region_.runs;
    }
  }

 private:
  Upcoming region_;
  int64_t lines_a_turn_;
  int64_t done_ = 0;
};

HWY_INLINE void prefetch_tile(const float* corner, int64_t stride, int64_t rows) {
  for (int64_t i = 0; i < rows; ++i) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < panel_width; j += line_floats)
      __builtin_prefetch(corner + i * stride + j);
  }
}

void multiply(const Block& block) {
  Prefetcher next_left(block.next_left, std::max<int64_t>(block.columns / panel_width, 1));
  for (int64_t row = 0, rows = 0; row < block.rows; row += rows) {
    // A tile of one or two rows has too few sums to hide the latency of an addition.
    const int64_t left_over = block.rows - row;
    rows = left_over <= tile_rows ? left_over : left_over <= tile_rows + 2 ? 4 : tile_rows;
    const float* right = block.right.data;
    for (int64_t column = 0; column < block.columns; column += panel_width) {
      const int64_t columns = std::min(panel_width, block.columns - column);
      prefetch_tile(block.result + row * block.result_stride + column, block.result_stride, rows);
      if (block.addend_stride != 0 && block.addend != block.result) {
        prefetch_tile(block.addend + row * block.addend_stride + column, block.addend_stride, rows);
      }
      next_left.take_turn();
      if (block.next_right.data && rows == tile_rows && columns == panel_width) {
        multiply_tile<tile_rows, tile_vectors, true>(block, row, column, right);
      } else if (columns % lanes == 0) {
        tile_kernel(rows, columns)(block, row, column, right);
      } else {
        multiply_ragged_tile(block, row, rows, column, right);
      }
      right += block.right.panel_stride;
    }
  }
}

// Four floats from each of `count` places, `stride` apart.
template <size_t count>
HWY_INLINE auto load_quads(const float* from, int64_t stride) {
  const hn::FixedTag<float, 4 * count> tag;
  if constexpr (count == 1) {
    return hn::LoadU(tag, from);
  } else {
    return hn::Combine(tag, load_quads<count / 2>(from + count / 2 * stride, stride),
                       load_quads<count / 2>(from, stride));
  }
}

// [lanes, 4] to [4, lanes]. The loads place the rows so that no shuffle leaves its 128 bits.
HWY_INLINE void transpose_strip(const float* from, int64_t from_stride, float* to,
                                int64_t to_stride) {
  const Floats a = load_quads<lanes / 4>(from, 4 * from_stride);
  const Floats b = load_quads<lanes / 4>(from + from_stride, 4 * from_stride);
  const Floats c = load_quads<lanes / 4>(from + 2 * from_stride, 4 * from_stride);
  const Floats d = load_quads<lanes / 4>(from + 3 * from_stride, 4 * from_stride);
  const Floats ac_low = hn::InterleaveLower(floats, a, c);
  const Floats ac_high = hn::InterleaveUpper(floats, a, c);
  const Floats bd_low = hn::InterleaveLower(floats, b, d);
  const Floats bd_high = hn::InterleaveUpper(floats, b, d);
  hn::StoreU(hn::InterleaveLower(floats, ac_low, bd_low), floats, to);
  hn::StoreU(hn::InterleaveUpper(floats, ac_low, bd_low), floats, to + to_stride);
  hn::StoreU(hn::InterleaveLower(floats, ac_high, bd_high), floats, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(floats, ac_high, bd_high), floats, to + 3 * to_stride);
}

void transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
               int64_t to_stride) {
  for (int64_t row = 0; row < rows; row += lanes) {
    const int64_t end = std::min(rows, row + lanes);
    int64_t column = 0;
    for (; end == row + lanes && column + 4 <= columns; column += 4) {
      transpose_strip(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                      to_stride);
    }
    for (; column < columns; ++column) {
      for (int64_t i = row; i < end; ++i) {
        std::memcpy(to + column * to_stride + i, from + i * from_stride + column, sizeof(float));
      }
    }
  }
}

void pack_right(Matrix from, int64_t depth, int64_t columns, float* to) {
  const int64_t width = std::min(panel_width, round_up(columns, lanes));
  const auto place = [&](int64_t row, int64_t column) {
    return to + (column / panel_width * depth + row) * width + column % panel_width;
  };
  if (from.column_stride == 1) {
    for (int64_t row = 0; row < depth; ++row) {
      const float* source = from.from(row, 0).data;
      for_vectors(columns, [&](auto at) HWY_ATTR {
        hn::Store(at.load(source), floats, place(row, at.index));
      });
    }
    return;
  }
  for (int64_t row = 0; columns % lanes != 0 && row < depth; ++row) {
    hn::Store(hn::Zero(floats), floats, place(row, columns - columns % lanes));
  }
  for (int64_t column = 0; column < columns; column += panel_width) {
    const int64_t count = std::min(panel_width, columns - column);
    const Matrix panel = from.from(0, column);
    if (from.row_stride == 1) {
      transpose(panel.data, from.column_stride, count, depth, place(0, column), width);
      continue;
    }
    for (int64_t row = 0; row < depth; ++row) {
      for (int64_t j = 0; j < count; ++j) place(row, column)[j] = *panel.from(row, j).data;
    }
  }
}

void pack_left(Matrix from, int64_t rows, int64_t depth, float* to) {
  for (int64_t k = 0; k < depth; ++k) {
    const float* source = from.from(0, k).data;
    float* target = to + k * tile_rows;
    int64_t row = 0;
    for (; row + tile_rows <= rows; row += tile_rows) {
      std::memcpy(target + row * depth, source + row, tile_rows * sizeof(float));
    }
    for (int64_t i = 0; row + i < rows; ++i) target[row * depth + i] = source[row + i];
  }
}

constexpr BlockKernels kernels{lanes, panel_width, multiply, pack_right, pack_left, transpose};

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

const BlockKernels& block_kernels(Isa isa) { return *TENON_FOR_ISA(isa, kernels); }

}  // namespace tenon::cpu
#endif
