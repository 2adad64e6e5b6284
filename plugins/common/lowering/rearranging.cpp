#include "rearranging.hpp"

#include "common/checked_sizes.hpp"
#include "shapes.hpp"

namespace tenon::lowering {

Tensors split_into(const Tensor& x, int64_t axis, const Shape& sizes) {
  require(std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, checked_add) == x.dim(axis),
          "the sizes ", sizes, " do not split an extent of ", x.dim(axis));
  Tensors parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(narrow(x, axis, start, size));
    start = checked_add(start, size);
  }
  return parts;
}

Tensor stacked(std::span<const Tensor> parts, int64_t axis) {
  Tensors layers;
  for (const Tensor& part : parts) layers.push_back(with_axis(part, axis));
  return concat(layers, axis);
}

Tensors unstacked(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + normalize_axis(axis, x.rank()));
  Tensors parts;
  for (int64_t place = 0; place < x.dim(axis); ++place)
    parts.push_back(reshape(narrow(x, axis, place, 1), shape));
  return parts;
}

Tensor reversed(const Tensor& x, const Shape& axes) {
  if (x.size() == 0) return x;
  Shape starts;
  Shape sizes;
  for (const int64_t axis : axes) {
    starts.push_back(x.dim(axis) - 1);
    sizes.push_back(x.dim(axis));
  }
  return slice(x, axes, starts, sizes, Shape(axes.size(), -1));
}

Tensor tiled(const Tensor& x, const Shape& repeats) {
  require(std::ssize(repeats) == x.rank(), "the repeats ", repeats, " do not fit ", x.extents());
  Shape single;
  Shape repeated;
  Shape merged;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    single.insert(single.end(), {1, x.dim(axis)});
    repeated.insert(repeated.end(), {repeats[axis], x.dim(axis)});
    merged.push_back(checked_mul(repeats[axis], x.dim(axis)));
  }
  return reshape(broadcast(reshape(x, single), repeated), merged);
}

Tensor pad_from_inside(const Tensor& x, int64_t axis, int64_t before, int64_t after,
                       std::string_view mode) {
  if (before == 0 && after == 0) return x;
  const int64_t extent = x.dim(axis);
  require(extent > 0, "axis ", axis, " has no elements to pad with");
  const int64_t repeated = mode == "symmetric" ? 1 : 0;
  const int64_t period =
      mode == "wrap" ? extent : std::max<int64_t>(2 * (extent + repeated - 1), 1);
  const Tensor sources =
      Tensor::empty(x.runtime(), DType::int64, {checked_add(checked_add(before, after), extent)});
  int64_t place = -before;
  for (int64_t& source : std::span(sources.mutable_data<int64_t>(), sources.size())) {
    const int64_t phase = (place % period + period) % period;
    source = mode == "edge"   ? std::clamp<int64_t>(place, 0, extent - 1)
             : phase < extent ? phase
                              : period - phase - repeated;
    ++place;
  }
  return gather(x, sources, axis);
}

Tensor pad_with(const Tensor& x, const Shape& before, const Shape& after, const Tensor& value) {
  const Shape none(x.rank(), 0);
  // The op's value is a double, which does not hold every 64-bit integer.
  if (value.is_data() && (is_floating(value.dtype()) || std::abs(value.item()) < 0x1p53)) {
    return pad(x, before, after, none, value.item());
  }
  const Tensor inside = pad(full(x.runtime(), DType::boolean, x.shape(), 1), before, after, none);
  return where(inside, pad(x, before, after, none), with_shape(value, {}));
}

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

Tensor scatter_rows(const Tensor& x, const Tensor& indices, const Tensor& updates,
                    bool accumulate) {
  const Rows rows = index_rows(x, indices, 0);
  Shape shape = rows.table.shape();
  shape[0] = rows.numbers.size();
  const Tensor places =
      expand(with_trailing_axes(with_shape(rows.numbers, {shape[0]}), std::ssize(shape)), shape);
  return with_shape(scatter_elements(rows.table, places, with_shape(updates, shape), 0, accumulate),
                    x.shape());
}

}  // namespace tenon::lowering
