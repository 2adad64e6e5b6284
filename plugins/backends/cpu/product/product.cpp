// A block of the right operand is packed once and stays in the second-level cache, while the left
// operand's rows pass by it, a tile at a time. Each part packs for itself, so none waits.
#include "product/product.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t deepest_block = 384;
// Rows that are packed together, if they have to be: three cache lines of each column.
constexpr int64_t strip_rows = 8 * tile_rows;

// Processors with AVX-512 have a second-level cache of 1 MiB or more, and others 512 KiB or less.
int64_t block_floats(Isa isa) { return (isa == Isa::avx512 ? 144 : 64) * 1024; }

// The size of the fewest equal pieces of `count` that are at most `limit`.
int64_t even_piece(int64_t count, int64_t limit, int64_t step) {
  count = std::max<int64_t>(count, 1);
  return round_up(ceil_div(count, ceil_div(count, std::max(step, limit / step * step))), step);
}

}  // namespace

Product::Product(Isa isa, int64_t rows, int64_t columns, int64_t depth, int64_t parts)
    : kernels_(&block_kernels(isa)), rows_(rows), columns_(columns), depth_(depth) {
  choose_parts(parts);
  const int64_t width = kernels_->panel_width;
  block_depth_ = even_piece(depth, deepest_block, 16);
  block_columns_ = even_piece(ceil_div(ceil_div(columns, width), column_parts_) * width,
                              block_floats(isa) / block_depth_, width);
}

// The grid whose largest part costs least. Fetching an element of an operand costs about as much as
// using it in `fetch` rows or columns.
void Product::choose_parts(int64_t parts) {
  constexpr int64_t fetch = 16;
  const int64_t width = kernels_->panel_width;
  const int64_t panels = ceil_div(columns_, width);
  int64_t least = INT64_MAX;
  for (int64_t across = 1; across <= std::min(parts, panels); ++across) {
    const int64_t down = std::clamp<int64_t>(ceil_div(rows_, tile_rows), 1, parts / across);
    const int64_t rows = ceil_div(rows_, down);
    const int64_t columns = std::min(columns_, ceil_div(panels, across) * width);
    const int64_t cost = rows * columns + fetch * (rows + columns);
    if (cost >= least) continue;
    least = cost;
    row_parts_ = down;
    column_parts_ = across;
  }
}

int64_t Product::scratch_floats() const { return block_depth_ * (strip_rows + block_columns_); }

void Product::run(const Operands& operands, int64_t part, float* scratch,
                  const Epilogue& epilogue) const {
  const Range rows = share(rows_, part / column_parts_, row_parts_, tile_rows);
  const Range columns = share(columns_, part % column_parts_, column_parts_, kernels_->panel_width);
  for (int64_t column = columns.begin; column < columns.end; column += block_columns_) {
    // With no depth there is still a result to write.
    for (int64_t k = 0; k < std::max<int64_t>(depth_, 1); k += block_depth_) {
      run_block(operands, rows, {column, std::min(columns.end, column + block_columns_)},
                {k, std::min(depth_, k + block_depth_)}, scratch, epilogue);
    }
  }
}

Panels Product::right_panels(const Operands& operands, Range rows, Range columns, Range depths,
                             float* scratch) const {
  if (operands.right_is_packed) {
    Panels panels = kernels_->packed(operands.right.data, depth_, columns_);
    panels.data += columns.begin / kernels_->panel_width * panels.panel_stride +
                   depths.begin * panels.row_stride;
    return panels;
  }
  const Matrix right = operands.right.from(depths.begin, columns.begin);
  const bool seldom_read = rows.size() <= 2 * tile_rows;
  if (seldom_read && right.column_stride == 1 && columns.size() % kernels_->lanes == 0) {
    return {right.data, right.row_stride, kernels_->panel_width};
  }
  return kernels_->pack(right, depths.size(), columns.size(), scratch);
}

void Product::run_block(const Operands& operands, Range rows, Range columns, Range depths,
                        float* scratch, const Epilogue& epilogue) const {
  const Panels right =
      right_panels(operands, rows, columns, depths, scratch + block_depth_ * strip_rows);
  // Read in place, a transposed operand would take a new cache line at each step of each tile.
  const bool packs_left = operands.left.row_stride == 1 && operands.left.column_stride > strip_rows;

  for (int64_t row = rows.begin; row < rows.end; row += tile_rows) {
    Block block{.rows = std::min(tile_rows, rows.end - row),
                .columns = columns.size(),
                .depth = depths.size(),
                .left = operands.left.from(row, depths.begin),
                .right = right,
                .result = operands.result + row * operands.result_stride + columns.begin,
                .result_stride = operands.result_stride};
    if (packs_left) {
      const int64_t in_strip = (row - rows.begin) % strip_rows;
      if (in_strip == 0) {
        kernels_->pack_left(block.left, std::min(strip_rows, rows.end - row), block.depth, scratch);
      }
      block.left = {scratch + in_strip * block.depth, 1, tile_rows};
    }
    if (depths.begin > 0) {
      block.addend = block.result;
      block.addend_stride = block.result_stride;
    } else if (operands.addend) {
      block.addend = operands.addend + row * operands.addend_stride + columns.begin;
      block.addend_stride = operands.addend_stride;
    }
    kernels_->multiply(block);
    if (epilogue && depths.end == depth_) epilogue({row, row + block.rows}, columns);
  }
}

}  // namespace tenon::cpu
