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

template <int64_t Blocks>
HWY_NOINLINE void multiply_panel(const BlockProduct& product, int64_t first_block) {
  const int64_t rows = std::ssize(product.rows);
  const int64_t b_stride = product.b_stride;
  const int64_t c_stride = product.c_stride;
  for (int64_t first = 0; first < rows; first += row_group) {
    // A short last group repeats its last row.
    const float* a[row_group];
    Block sums[row_group][Blocks];
#pragma GCC unroll 6
    for (int64_t row = 0; row < row_group; ++row) {
      a[row] = product.a + product.rows[std::min(first + row, rows - 1)];
#pragma GCC unroll 4
      for (Block& sum : sums[row]) sum = splat(0);
    }

    const float* b = product.b + first_block * b_stride;
    // Groups of rows take turns among the columns.
    const int64_t ahead = product.b_ahead + first / row_group % Blocks * b_stride;
    for (const int64_t offset : product.depth) {
      __builtin_prefetch(b + ahead, 0, 2);
      Block columns[Blocks];
#pragma GCC unroll 4
      for (int64_t j = 0; j < Blocks; ++j) columns[j] = load(b + j * b_stride);
      b += block;
#pragma GCC unroll 6
      for (int64_t row = 0; row < row_group; ++row) {
        const Block element = splat(a[row][offset]);
#pragma GCC unroll 4
        for (int64_t j = 0; j < Blocks; ++j) {
          sums[row][j] = hn::MulAdd(element, columns[j], sums[row][j]);
        }
      }
    }

    float* c = product.c + first * block + first_block * c_stride;
    const bool accumulate = product.accumulate;
#pragma GCC unroll 6
    for (int64_t row = 0; row < row_group; ++row) {
      if (first + row == rows) break;
#pragma GCC unroll 4
      for (int64_t j = 0; j < Blocks; ++j) {
        float* to = c + row * block + j * c_stride;
        store(accumulate ? sums[row][j] + load(to) : sums[row][j], to);
      }
    }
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

}  // namespace
}  // namespace tenon::cpu::spatial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::spatial {

Multiply block_product(Isa isa) { return TENON_FOR_ISA(isa, multiply); }

}  // namespace tenon::cpu::spatial
#endif
