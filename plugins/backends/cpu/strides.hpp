// Choosing strides, and walking several strided operands in step.
#pragma once

#include <tenon/shape.hpp>

namespace tenon::cpu {

/// The axes from the outermost in memory to the innermost. One whose stride says nothing (it is
/// broadcast, or has extent 1) keeps its place.
Shape axis_order(ShapeView shape, ShapeView strides);

/// Strides that leave no gaps, with the axes in that order.
Shape dense_strides(ShapeView shape, ShapeView order);

bool is_dense(ShapeView shape, ShapeView strides);

/// A nest of loops over one shape, for operands that each have their own strides. Axes of extent 1
/// are dropped, and neighbours that are one run in every operand are merged.
class Loops {
 public:
  struct Axis {
    int64_t extent;
    Shape strides;  ///< for each operand
  };

  Loops() = default;
  /// The axes nest in `order`, or else as they stand.
  Loops(ShapeView shape, const std::vector<Shape>& strides, ShapeView order = {});

  std::vector<Axis>& axes() { return axes_; }
  /// Removes the innermost axis, for the caller to loop over. With none left, it has extent 1.
  Axis take_innermost();

  int64_t count() const;
  /// Where an operand is at this turn of the loops, in elements.
  int64_t offset(int64_t turn, size_t operand) const {
    int64_t result = 0;
    for (auto axis = axes_.rbegin(); turn > 0; ++axis) {
      result += turn % axis->extent * axis->strides[operand];
      turn /= axis->extent;
    }
    return result;
  }

 private:
  size_t operands_ = 0;
  std::vector<Axis> axes_;
};

/// The same, with the two innermost axes cut into rectangles.
class Tiling {
 public:
  struct Tile {
    int64_t turn;
    int64_t row;
    int64_t column;
    int64_t rows;
    int64_t columns;
  };

  Tiling() = default;
  /// A tile has at most `size` elements and `width` columns. It has a single row if it can have
  /// `long_row` columns or more.
  Tiling(Loops loops, int64_t size, int64_t width, int64_t long_row = INT64_MAX);

  int64_t count() const { return outer_.count() * down_ * across_; }
  Tile tile(int64_t index) const {
    const int64_t column = index % across_ * tile_columns_;
    const int64_t row = index / across_ % down_ * tile_rows_;
    return {index / across_ / down_, row, column, std::min(tile_rows_, rows_.extent - row),
            std::min(tile_columns_, columns_.extent - column)};
  }

  int64_t row_stride(size_t operand) const { return rows_.strides[operand]; }
  int64_t column_stride(size_t operand) const { return columns_.strides[operand]; }
  int64_t offset(const Tile& tile, size_t operand) const {
    return outer_.offset(tile.turn, operand) + tile.row * row_stride(operand) +
           tile.column * column_stride(operand);
  }

 private:
  Loops::Axis columns_{};
  Loops::Axis rows_{};
  Loops outer_;
  int64_t tile_columns_ = 1;
  int64_t tile_rows_ = 1;
  int64_t across_ = 0;
  int64_t down_ = 0;
};

}  // namespace tenon::cpu
