// The inner loop of our convolutions: a matrix product whose columns are blocks of channels, and
// whose left operand is gathered through two tables, so that nothing has to be packed.
#pragma once

#include <span>

#include "machine.hpp"

namespace tenon::cpu::spatial {

/// Rows are computed this many at a time.
inline constexpr int64_t row_group = 6;

using Offsets = std::span<const int32_t>;

/// c(row, j) = the sum over k of a[rows[row] + depth[k]] b(k, j), for j below `blocks`, where the
/// block b(k, j) starts at b[k block + j b_stride], and c(row, j) at c[row block + j c_stride].
struct BlockProduct {
  const float* a = nullptr;
  Offsets rows;
  Offsets depth;
  const float* b = nullptr;
  int64_t b_stride = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  int64_t blocks = 0;
  bool accumulate = false;  ///< adds to c
  int64_t b_ahead = 0;      ///< from b to the next product's, which is fetched meanwhile
};

using Multiply = void (*)(const BlockProduct& product);
Multiply block_product(Isa isa);

}  // namespace tenon::cpu::spatial
