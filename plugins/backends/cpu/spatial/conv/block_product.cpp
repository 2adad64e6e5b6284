#include "spatial/conv/block_product.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spatial/conv/block_product.cpp"
#include <hwy/foreach_target.h>

#include "parallel.hpp"
#include "simd.hpp"
#include "spatial/blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::spatial::HWY_NAMESPACE {
namespace {

// The sums, a block of each column and an element of a must all stay in registers.
constexpr int64_t panel = HWY_ARCH_X86 && block < 16 ? 2 : 4;

// The sums of some rows and blocks. Rows past the product's last repeat it, and are not stored.
template <int64_t Rows, int64_t Blocks>
class Tile {
 public:
  HWY_INLINE Tile(const BlockProduct& product, int64_t first_row, int64_t first_block)
      : product_(product), first_row_(first_row), first_block_(first_block) {
#pragma GCC unroll 9
    for (int64_t row = 0; row < Rows; ++row) {
      a[row] = product.a + product.rows[existing(row)];
#pragma GCC unroll 4
      for (int64_t j = 0; j < Blocks; ++j) sums[row][j] = splat(0);
    }
    if (!product.is_c_cold) return;
    prefetch(product.c);
    if (product.epilogue && product.epilogue->residual) prefetch(product.epilogue->residual);
  }

  HWY_INLINE void finish() {
    int64_t rows[Rows];
#pragma GCC unroll 9
    for (int64_t row = 0; row < Rows; ++row) rows[row] = offset(row);
    float* const c = product_.c;
    const int64_t stride = product_.c_stride;
    if (product_.accumulate) {
#pragma GCC unroll 9
      for (int64_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < Blocks; ++j) sums[row][j] += load(c + rows[row] + j * stride);
      }
    }
    if (product_.epilogue) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < Blocks; ++j) {
        const int64_t channel = (first_block_ + j) * block;
        const BlockEpilogue finished(*product_.epilogue,
                                     {channel, std::min(block, product_.channels - channel)});
#pragma GCC unroll 9
        for (int64_t row = 0; row < Rows; ++row) {
          sums[row][j] = finished(sums[row][j], rows[row] + j * stride);
        }
      }
    }
    const int64_t count = std::ssize(product_.rows) - first_row_;
#pragma GCC unroll 9
    for (int64_t row = 0; row < Rows; ++row) {
      if (row == count) break;
#pragma GCC unroll 4
      for (int64_t j = 0; j < Blocks; ++j) store(sums[row][j], c + rows[row] + j * stride);
    }
  }

  const float* a[Rows];
  Block sums[Rows][Blocks];

 private:
  HWY_INLINE int64_t existing(int64_t row) const {
    return std::min(first_row_ + row, std::ssize(product_.rows) - 1);
  }
  HWY_INLINE int64_t offset(int64_t row) const {
    return first_block_ * product_.c_stride +
           (product_.c_rows ? product_.c_rows[existing(row)] : existing(row) * block);
  }
  HWY_INLINE void prefetch(const float* matrix) const {
    for (int64_t row = 0; row < Rows; ++row) {
      const float* start = matrix + offset(row);
#pragma GCC unroll 4
      for (int64_t j = 0; j < Blocks; ++j) __builtin_prefetch(start + j * product_.c_stride);
    }
  }

  const BlockProduct& product_;
  const int64_t first_row_;
  const int64_t first_block_;
};

template <int64_t Rows, int64_t Blocks, bool FetchesA = false>
HWY_NOINLINE void multiply_tile(const BlockProduct& product, int64_t first_row, int64_t first_block,
                                int64_t b_ahead) {
  Tile<Rows, Blocks> tile(product, first_row, first_block);
  const int64_t b_stride = product.b_stride;
  const float* b = product.b + first_block * b_stride;
  const float* a_ahead = tile.a[0] + product.a_ahead;
  // Groups of rows take turns among the columns.
  b_ahead += first_row / row_group % Blocks * b_stride;
  for (const int64_t offset : product.depth) {
    __builtin_prefetch(b + b_ahead, 0, 2);
    // Where k goes through the lanes of a block, each of the first eight fetches another pixel.
    if constexpr (FetchesA) __builtin_prefetch(a_ahead + offset + (offset & 7) * block, 0, 2);
    Block columns[Blocks];
#pragma GCC unroll 4
    for (int64_t j = 0; j < Blocks; ++j) columns[j] = load(b + j * b_stride);
    b += block;
#pragma GCC unroll 6
    for (int64_t row = 0; row < Rows; ++row) {
      const Block element = splat(tile.a[row][offset]);
#pragma GCC unroll 4
      for (int64_t j = 0; j < Blocks; ++j) {
        tile.sums[row][j] = hn::MulAdd(element, columns[j], tile.sums[row][j]);
      }
    }
  }
  tile.finish();
}

template <int64_t Blocks>
void multiply_panel(const BlockProduct& product, int64_t first_block) {
  const bool is_last = first_block + Blocks == product.blocks;
  const int64_t b_ahead =
      is_last ? product.b_ahead - first_block * product.b_stride : Blocks * product.b_stride;
  const auto whole = first_block == 0 && product.a_ahead != 0
                         ? multiply_tile<row_group, Blocks, true>
                         : multiply_tile<row_group, Blocks>;
  const int64_t rows = std::ssize(product.rows);
  int64_t row = 0;
  for (; rows - row > 4; row += row_group) whole(product, row, first_block, b_ahead);
  if (rows - row > 2) {
    multiply_tile<4, Blocks>(product, row, first_block, b_ahead);
  } else if (row < rows) {
    multiply_tile<2, Blocks>(product, row, first_block, b_ahead);
  }
}

void multiply(const BlockProduct& product) {
  // Panels of nearly one width, since a narrow one is slow.
  const int64_t panels = ceil_div(product.blocks, panel);
  for (int64_t index = 0; index < panels; ++index) {
    const Range blocks = share(product.blocks, index, panels);
    switch (blocks.size()) {
      case 1: multiply_panel<1>(product, blocks.begin); break;
      case 2: multiply_panel<2>(product, blocks.begin); break;
      case 3: multiply_panel<std::min<int64_t>(3, panel)>(product, blocks.begin); break;
      default: multiply_panel<panel>(product, blocks.begin);
    }
  }
}

template <int64_t Rows>
HWY_INLINE void multiply_lanes_tile(const BlockProduct& product, int64_t first_row,
                                    const float*& ahead, const float* end) {
  Tile<Rows, 1> tile(product, first_row, 0);
  const float* b = product.b;
  for (const int64_t offset : product.depth) {
    __builtin_prefetch(ahead, 0, 2);
    ahead = std::min(ahead + block, end);
    const Block column = load(b);
    b += block;
#pragma GCC unroll 9
    for (int64_t row = 0; row < Rows; ++row) {
      tile.sums[row][0] = hn::MulAdd(load(tile.a[row] + offset), column, tile.sums[row][0]);
    }
  }
  tile.finish();
}

void multiply_lanes(const BlockProduct& given) {
  const BlockProduct product = given;  // which no store can change
  const int64_t rows = std::ssize(product.rows);
  const float* ahead = product.upcoming.empty() ? product.b : product.upcoming.data();
  const float* end = ahead + product.upcoming.size();
  int64_t row = 0;
  for (; rows - row > 4; row += 9) multiply_lanes_tile<9>(product, row, ahead, end);
  if (row < rows) multiply_lanes_tile<4>(product, row, ahead, end);
}

}  // namespace
}  // namespace tenon::cpu::spatial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::spatial {

Multiply block_product(Isa isa) { return TENON_FOR_ISA(isa, multiply); }
Multiply lanewise_product(Isa isa) { return TENON_FOR_ISA(isa, multiply_lanes); }

}  // namespace tenon::cpu::spatial
#endif
