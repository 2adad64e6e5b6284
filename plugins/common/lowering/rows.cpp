#include "rows.hpp"

#include <tenon/ops/selection.hpp>

#include "shapes.hpp"

namespace tenon::lowering {
namespace {

/// The updates, one after another along the first axis.
Tensor listed(const Rows& rows, const Tensor& updates) {
  const Shape row = extents(rows.table, 1, rows.table.rank());
  const Shape shape = joined(rows.numbers.shape(), row);
  require(updates.size() == element_count(shape), "the updates must have the shape ", shape,
          ", not ", updates.extents());
  return with_shape(updates, joined({rows.numbers.size()}, row));
}

Tensor put_rows(const Rows& rows, const Tensor& updates, bool accumulate) {
  const Tensor column =
      with_trailing_axes(with_shape(rows.numbers, {updates.dim(0)}), updates.rank());
  return scatter_elements(rows.table, expand(column, updates.shape()), updates, 0, accumulate);
}

}  // namespace

Rows index_rows(const Tensor& x, const Tensor& indices, int64_t batch_dims) {
  require(batch_dims >= 0 && batch_dims < indices.rank() &&
              indices.dim(-1) <= x.rank() - batch_dims &&
              extents(x, 0, batch_dims) == extents(indices, 0, batch_dims),
          "indices of shape ", indices.extents(), " with ", batch_dims,
          " batch axes do not fit the shape ", x.extents());
  const Shape tuples = extents(indices, 0, indices.rank() - 1);
  const Shape indexed = extents(x, 0, batch_dims + indices.dim(-1));
  const Shape strides = row_major_strides(indexed);

  Tensor numbers;
  for (int64_t axis = 0; axis < std::ssize(indexed); ++axis) {
    Tensor offsets = multiples(x.runtime(), indexed[axis], strides[axis]);
    if (axis < batch_dims) {
      offsets = with_trailing_axes(offsets, std::ssize(tuples) - axis);
    } else {
      // Looking an offset up, unlike multiplying, wraps a negative index and checks the range.
      offsets = gather(offsets, reshape(narrow(indices, -1, axis - batch_dims, 1), tuples));
    }
    numbers = numbers ? numbers + offsets : offsets;
  }
  Shape shape = extents(x, std::ssize(indexed), x.rank());
  shape.insert(shape.begin(), element_count(indexed));
  return {with_shape(x, shape),
          numbers ? expand(numbers, tuples) : full(x.runtime(), DType::int64, tuples, 0)};
}

Tensor gather_rows(const Tensor& x, const Tensor& indices, int64_t batch_dims) {
  const Rows rows = index_rows(x, indices, batch_dims);
  return gather(rows.table, rows.numbers);
}

Tensor scatter_rows(const Tensor& x, const Tensor& indices, const Tensor& updates,
                    bool accumulate) {
  const Rows rows = index_rows(x, indices, 0);
  return with_shape(put_rows(rows, listed(rows, updates), accumulate), x.shape());
}

// Sorted by row, the updates of a row form a run, and passes of doubling distance gather each run
// into its last item.
Tensor combine_rows(const Tensor& x, const Tensor& indices, const Tensor& updates,
                    Combine combine) {
  const Rows rows = index_rows(x, indices, 0);
  Tensor runs = listed(rows, updates);
  const int64_t count = runs.dim(0);
  if (count == 0) return x;
  const Tensor numbers = with_shape(rows.numbers, {count});
  const Tensor order = argsort(numbers, 0);
  const Tensor targets = gather(numbers, order);
  runs = gather(runs, order);
  for (int64_t distance = 1; distance < count; distance *= 2) {
    const auto earlier = [&](const Tensor& items) { return narrow(items, 0, 0, count - distance); };
    const auto later = [&](const Tensor& items) {
      return narrow(items, 0, distance, count - distance);
    };
    const Tensor in_run = with_trailing_axes(equal(earlier(targets), later(targets)), runs.rank());
    runs = concat({narrow(runs, 0, 0, distance),
                   where(in_run, combine(earlier(runs), later(runs)), later(runs))},
                  0);
  }
  // All items but a run's last go to a spare row.
  const int64_t spare = rows.table.dim(0);
  const Tensor next = pad(narrow(targets, 0, 1, count - 1), {0}, {1}, {0}, -1);
  const Rows kept{concat({rows.table, narrow(runs, 0, 0, 1)}, 0),
                  where(equal(targets, next), scalar_like(targets, spare), targets)};
  const Tensor table = put_rows(kept, combine(gather(rows.table, targets), runs), false);
  return with_shape(narrow(table, 0, 0, spare), x.shape());
}

}  // namespace tenon::lowering
