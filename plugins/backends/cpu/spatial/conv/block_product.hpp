// The inner loop of our convolutions: a matrix product whose columns are blocks of channels, and
// whose left operand is gathered through two tables, so that nothing has to be packed.
#pragma once

#include <span>

#include "machine.hpp"
#include "spatial/epilogue.hpp"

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
  const int32_t* c_rows = nullptr;  ///< if given, c_rows[row] takes the place of row block
  int64_t c_stride = 0;
  int64_t blocks = 0;
  bool accumulate = false;  ///< adds to c

  /// Applied last, if given. Its vectors and its residual start where c does.
  const Epilogue* epilogue = nullptr;
  int64_t channels = 0;  ///< from c's first on; the epilogue clears those beyond

  // What is fetched into the cache meanwhile, for operands that are not there yet.
  int64_t a_ahead = 0;  ///< from a row of a to one that comes soon; 0 for none
  int64_t b_ahead = 0;  ///< from b to the next product's
  bool is_c_cold = false;
  std::span<const float> upcoming{};  ///< for a lanewise product, in place of those
};

using Multiply = void (*)(const BlockProduct& product);
Multiply block_product(Isa isa);
/// For depthwise convolutions: there is one block of columns, and each element of a is the start of
/// a block, which multiplies b's lane by lane.
Multiply lanewise_product(Isa isa);

}  // namespace tenon::cpu::spatial
