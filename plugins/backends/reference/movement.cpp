// Ops that move elements: by position, or by indices.
#include "primitive.hpp"

namespace tenon::reference {
namespace {

/// Only a slice that steps backwards comes here; the others are views.
void slice(const Operands& operands) {
  const Array& x = operands.inputs[0];
  const Array& y = operands.outputs[0];
  const auto axes = operands.attrs.at<Shape>("axes");
  const auto starts = operands.attrs.at<Shape>("starts");
  const auto steps = operands.attrs.at<Shape>("steps");
  Shape strides = x.strides();
  int64_t first = 0;
  for (size_t item = 0; item < axes.size(); ++item) {
    const int64_t axis = normalize_axis(axes[item], x.rank());
    first += starts[item] * strides[axis];
    if (y.shape[axis] > 1) strides[axis] *= steps[item];
  }
  copy_strided(y.shape, y, 0, y.strides(), x, first, strides);
}

void concat(const Operands& operands) {
  const Array& y = operands.outputs[0];
  const int64_t axis = operands.axis_of(y);
  const Shape strides = y.strides();
  int64_t start = 0;
  for (const Array& part : operands.inputs) {
    copy_strided(part.shape, y, start * strides[axis], strides, part, 0, part.strides());
    start += part.shape[axis];
  }
}

void pad(const Operands& operands) {
  const Array& x = operands.inputs[0];
  const Array& y = operands.outputs[0];
  const auto value = operands.attrs.at<double>("value");
  for (int64_t offset = 0, size = y.size(); offset < size; ++offset) y.set(offset, value);
  if (x.size() == 0) return;

  const auto between = operands.attrs.at<Shape>("between");
  Shape strides = y.strides();
  const int64_t first = offset_of(operands.attrs.at<Shape>("before"), strides);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] > 1) strides[axis] *= between[axis] + 1;
  }
  copy_strided(x.shape, y, first, strides, x, 0, x.strides());
}

int64_t checked_index(const Array& indices, int64_t offset, int64_t extent) {
  const auto index = indices.get<int64_t>(offset);
  require(index >= -extent && index < extent, "index ", index,
          " is out of range for an axis of extent ", extent);
  return index < 0 ? index + extent : index;
}

/// Calls visit(offset in the gathered array, offset in `table`) for each element that gather takes.
template <class Visit>
void for_each_gathered(const Operands& operands, const Array& table, Visit visit) {
  const Array& indices = operands.inputs[1];
  const int64_t axis = operands.axis_of(table);
  const int64_t extent = table.shape[axis];
  const int64_t inner = table.size(axis + 1, table.rank());
  const int64_t count = indices.size();
  int64_t offset = 0;
  for (int64_t outer = 0, outers = table.size(0, axis); outer < outers; ++outer) {
    for (int64_t item = 0; item < count; ++item) {
      const int64_t row = outer * extent + checked_index(indices, item, extent);
      for (int64_t column = 0; column < inner; ++column) visit(offset++, row * inner + column);
    }
  }
}

/// Likewise for gather_elements from the first input.
template <class Visit>
void for_each_indexed(const Operands& operands, Visit visit) {
  const Array& x = operands.inputs[0];
  const Array& indices = operands.inputs[1];
  const int64_t axis = operands.axis_of(x);
  Shape strides = x.strides();
  const int64_t stride = std::exchange(strides[axis], 0);
  int64_t offset = 0;
  for (const Shape& index : Indices(indices.shape)) {
    const int64_t place = checked_index(indices, offset, x.shape[axis]);
    visit(offset++, offset_of(index, strides) + place * stride);
  }
}

void gather(const Operands& operands) {
  const Array& x = operands.inputs[0];
  for_each_gathered(operands, x,
                    [&](int64_t to, int64_t from) { operands.outputs[0].copy(to, x, from); });
}

void gather_backward(const Operands& operands) {
  const Array& dy = operands.inputs[0];
  visit_wide(dy.dtype, [&]<class Wide>(Wide) {
    Sums<Wide> dx(operands);
    for_each_gathered(operands, operands.outputs[0],
                      [&](int64_t from, int64_t to) { dx.add(to, dy.get<Wide>(from)); });
    dx.store();
  });
}

void gather_elements(const Operands& operands) {
  for_each_indexed(operands, [&](int64_t to, int64_t from) {
    operands.outputs[0].copy(to, operands.inputs[0], from);
  });
}

void scatter_elements(const Operands& operands) {
  const Array& x = operands.inputs[0];
  const Array& updates = operands.inputs[2];
  const Array& y = operands.outputs[0];
  const int64_t size = y.size();
  if (!operands.attrs.at<bool>("accumulate")) {
    for (int64_t offset = 0; offset < size; ++offset) y.copy(offset, x, offset);
    for_each_indexed(operands, [&](int64_t from, int64_t to) { y.copy(to, updates, from); });
    return;
  }
  visit_wide(x.dtype, [&]<class Wide>(Wide) {
    Sums<Wide> sums(operands);
    for (int64_t offset = 0; offset < size; ++offset) sums.add(offset, x.get<Wide>(offset));
    for_each_indexed(operands,
                     [&](int64_t from, int64_t to) { sums.add(to, updates.get<Wide>(from)); });
    sums.store();
  });
}

}  // namespace

void add_movement(Primitives& primitives) {
  primitives.insert({
      {"slice", {slice, {"axes", "starts", "sizes", "steps"}}},
      {"concat", {concat, {"axis"}}},
      {"pad", {pad, {"before", "after", "between", "value"}}},
      {"gather", {gather, {"axis"}}},
      {"gather_backward", {gather_backward, {"axis", "extent"}, true}},
      {"gather_elements", {gather_elements, {"axis"}}},
      {"scatter_elements", {scatter_elements, {"axis", "accumulate"}, true}},
  });
}

}  // namespace tenon::reference
