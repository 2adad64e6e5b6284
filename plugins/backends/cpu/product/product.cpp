// A section of the right operand is packed once and stays in the second-level cache, while the left
// operand's rows pass by it, a tile at a time. Each part packs for itself, so none waits.
#include "product/product.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t deepest_block = 384;
// A transposed left operand is fetched, and if need be packed, three cache lines of a column at
// once.
constexpr int64_t strip_rows = 8 * tile_rows;

// Processors with AVX-512 have a second-level cache of 1 MiB or more, and others 512 KiB or less.
int64_t block_floats(Isa isa) { return (isa == Isa::avx512 ? 144 : 64) * 1024; }

// The size of the fewest equal pieces of `count` that are at most `limit`.
int64_t even_piece(int64_t count, int64_t limit, int64_t step) {
  count = std::max<int64_t>(count, 1);
  return round_up(ceil_div(count, ceil_div(count, std::max(step, limit / step * step))), step);
}

Upcoming runs_of(Matrix matrix, int64_t rows, int64_t columns) {
  if (matrix.column_stride == 1) return {matrix.data, rows, columns, matrix.row_stride};
  if (matrix.row_stride == 1) return {matrix.data, columns, rows, matrix.column_stride};
  return {};
}

}  // namespace

Product::Product(Isa isa, int64_t rows, int64_t columns, int64_t depth, int64_t parts)
    : kernels_(&block_kernels(isa)), rows_(rows), columns_(columns), depth_(depth) {
  choose_parts(parts);
  const int64_t width = kernels_->panel_width;
  block_depth_ = even_piece(depth, deepest_block, line_floats);
  // Nothing hides the wait for a part's first section. Where the left operand can stay in the
  // cache instead, sections are narrow.
  const bool is_short = rows / row_parts_ * block_depth_ <= block_floats(isa) / 2;
  block_columns_ = even_piece(ceil_div(ceil_div(columns, width), column_parts_) * width,
                              is_short ? 128 : block_floats(isa) / block_depth_, width);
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
  // With no depth there is still a result to write.
  const int64_t layers = std::max<int64_t>(ceil_div(depth_, block_depth_), 1);
  const int64_t sections = layers * ceil_div(columns.size(), block_columns_);
  const auto section = [&](int64_t index) {
    const int64_t k = index % layers * block_depth_;
    const int64_t column = columns.begin + index / layers * block_columns_;
    return Section{{k, std::min(depth_, k + block_depth_)},
                   {column, std::min(columns.end, column + block_columns_)}};
  };
  for (int64_t index = 0; index < sections; ++index) {
    const Panels next = index + 1 < sections ? in_place(operands, section(index + 1)) : Panels{};
    run_section(operands, rows, section(index), next, scratch, epilogue);
  }
}

// Null if the section's columns do not lie side by side.
Panels Product::in_place(const Operands& operands, Section section) const {
  const auto [depths, columns] = section;
  if (operands.right_is_packed) {
    Panels panels = kernels_->packed(operands.right.data, depth_, columns_);
    panels.data += columns.begin / kernels_->panel_width * panels.panel_stride +
                   depths.begin * panels.row_stride;
    return panels;
  }
  const Matrix right = operands.right.from(depths.begin, columns.begin);
  if (right.column_stride != 1) return {};
  return {right.data, right.row_stride, kernels_->panel_width};
}

Panels Product::right_panels(const Operands& operands, Range rows, Section section,
                             float* scratch) const {
  const auto [depths, columns] = section;
  const bool is_seldom_read = rows.size() <= 2 * tile_rows && columns.size() % kernels_->lanes == 0;
  const Panels panels = in_place(operands, section);
  if (operands.right_is_packed || (is_seldom_read && panels.data)) return panels;
  return kernels_->pack(operands.right.from(depths.begin, columns.begin), depths.size(),
                        columns.size(), scratch);
}

void Product::run_section(const Operands& operands, Range rows, Section section, Panels next,
                          float* scratch, const Epilogue& epilogue) const {
  const auto [depths, columns] = section;
  const Panels right = right_panels(operands, rows, section, scratch + block_depth_ * strip_rows);
  // A transposed operand is read a cache line at each step. Where those lines are a multiple of
  // 2 KiB apart, they all fall into a few of the cache's sets.
  const bool is_transposed = operands.left.column_stride > 1 && operands.left.row_stride == 1;
  const bool packs_left = is_transposed && operands.left.column_stride % 512 == 0;
  const int64_t strip = is_transposed ? strip_rows : tile_rows;
  // The last whole tiles fetch the next section, each a line of its panels' width.
  const int64_t lines = ceil_div(kernels_->panel_width, line_floats);

  for (int64_t row = rows.begin; row < rows.end; row += tile_rows) {
    Block block{.rows = std::min(tile_rows, rows.end - row),
                .columns = columns.size(),
                .depth = depths.size(),
                .left = operands.left.from(row, depths.begin),
                .right = right,
                .result = operands.result + row * operands.result_stride + columns.begin,
                .result_stride = operands.result_stride};
    const int64_t in_strip = (row - rows.begin) % strip;
    if (const int64_t after = row - in_strip + strip; after < rows.end) {
      block.next_left = runs_of(operands.left.from(after, depths.begin),
                                std::min(strip, rows.end - after), block.depth)
                            .piece(in_strip / tile_rows, strip / tile_rows);
    }
    if (const int64_t later = (rows.end - row) / tile_rows - 1;
        next.data && later >= 0 && later < lines) {
      block.next_right = {next.data + later * line_floats, next.row_stride, next.panel_stride};
    }
    if (packs_left) {
      if (in_strip == 0) {
        kernels_->pack_left(block.left, std::min(strip, rows.end - row), block.depth, scratch);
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
