// Gathering and scattering.
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

/// GatherND and ScatterND index several axes at once. With those as one, they index rows.
struct Rows {
  Tensor table;    ///< [rows, the axes that are not indexed...]
  Tensor numbers;  ///< a row for each tuple of indices
};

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

bool accumulates(const Call& call) { return choice(call, "reduction", {"none", "add"}) == "add"; }

Tensor scatter_rows(const Call& call) {
  const Rows rows = index_rows(call[0], call[1], 0);
  Shape shape = rows.table.shape();
  shape[0] = rows.numbers.size();
  const Tensor places =
      expand(with_trailing_axes(with_shape(rows.numbers, {shape[0]}), std::ssize(shape)), shape);
  return with_shape(
      scatter_elements(rows.table, places, with_shape(call[2], shape), 0, accumulates(call)),
      call[0].shape());
}

/// An index out of range gives a row of "off" values.
Tensor one_hot(const Call& call) {
  const auto depth = call[1].item<int64_t>();
  const int64_t rank = call[0].rank() + 1;
  const int64_t axis = normalize_axis(call.attr<int64_t>("axis", -1), rank);
  Shape shape = call[0].shape();
  shape.insert(shape.begin() + axis, 1);
  const Tensor indices = reshape(cast(call[0], DType::int64), shape);
  const Tensor places = with_trailing_axes(multiples(call.runtime(), depth, 1), rank - axis);
  Tensor hot = equal(indices, places);
  if (call.version() >= 11) {
    hot = logical_or(hot, equal(indices, places - scalar_like(places, depth)));
  }
  const Tensor values = with_shape(call[2], {2});
  return where(hot, narrow(values, 0, 1, 1), narrow(values, 0, 0, 1));
}

}  // namespace

void add_indexing(const Registrar& registrar) {
  declare(registrar, {"Gather", 2, {"axis"}},
          [](const Call& call) { return gather(call[0], call[1], call.attr<int64_t>("axis", 0)); });
  declare(registrar, {"GatherElements", 2, {"axis"}}, [](const Call& call) {
    return gather_elements(call[0], call[1], call.attr<int64_t>("axis", 0));
  });
  declare(registrar, {"GatherND", 2, {"batch_dims"}}, [](const Call& call) {
    const Rows rows = index_rows(call[0], call[1], call.attr<int64_t>("batch_dims", 0));
    return gather(rows.table, rows.numbers);
  });
  for (const char* op : {"Scatter", "ScatterElements"}) {
    declare(registrar, {op, 3, {"axis", "reduction"}}, [](const Call& call) {
      return scatter_elements(call[0], call[1], call[2], call.attr<int64_t>("axis", 0),
                              accumulates(call));
    });
  }
  declare(registrar, {"ScatterND", 3, {"reduction"}}, scatter_rows);
  declare(registrar, {"OneHot", 3, {"axis"}}, one_hot);
}

}  // namespace tenon::onnx
