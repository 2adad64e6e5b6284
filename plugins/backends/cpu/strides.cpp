#include "strides.hpp"

#include <numeric>

#include "parallel.hpp"

namespace tenon::cpu {

Shape axis_order(ShapeView shape, ShapeView strides) {
  const auto has_say = [&](int64_t axis) { return shape[axis] > 1 && strides[axis] != 0; };
  Shape order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t outer = 0; outer < order.size(); ++outer) {
    for (size_t inner = outer + 1; inner < order.size() && has_say(order[outer]); ++inner) {
      if (has_say(order[inner]) && strides[order[inner]] > strides[order[outer]]) {
        std::swap(order[outer], order[inner]);
      }
    }
  }
  return order;
}

Shape dense_strides(ShapeView shape, ShapeView order) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<int64_t>(shape[*axis], 1);
  }
  return strides;
}

bool is_dense(ShapeView shape, ShapeView strides) {
  return same_strides(shape, strides, dense_strides(shape, axis_order(shape, strides)));
}

Loops::Loops(ShapeView shape, const std::vector<Shape>& strides, ShapeView order)
    : operands_(strides.size()) {
  for (size_t depth = 0; depth < shape.size(); ++depth) {
    const size_t index = order.empty() ? depth : order[depth];
    Axis axis{shape[index], {}};
    if (axis.extent == 1) continue;
    bool continues = !axes_.empty();
    for (size_t operand = 0; operand < operands_; ++operand) {
      axis.strides.push_back(strides[operand][index]);
      continues = continues && axes_.back().strides[operand] == axis.extent * axis.strides.back();
    }
    if (continues) axis.extent *= take_innermost().extent;
    axes_.push_back(std::move(axis));
  }
}

Loops::Axis Loops::take_innermost() {
  if (axes_.empty()) return {1, Shape(operands_, 0)};
  Axis axis = std::move(axes_.back());
  axes_.pop_back();
  return axis;
}

int64_t Loops::count() const {
  int64_t turns = 1;
  for (const Axis& axis : axes_) turns *= axis.extent;
  return turns;
}

Tiling::Tiling(Loops loops, int64_t size, int64_t width, int64_t long_row)
    : columns_(loops.take_innermost()),
      rows_(loops.take_innermost()),
      outer_(std::move(loops)),
      tile_columns_(std::clamp<int64_t>(columns_.extent, 1, width)),
      tile_rows_(tile_columns_ >= long_row ? 1 : size / tile_columns_),
      across_(ceil_div(columns_.extent, tile_columns_)),
      down_(ceil_div(rows_.extent, tile_rows_)) {}

}  // namespace tenon::cpu
