// Gathering and scattering.
#include <tenon/ops/selection.hpp>

#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

std::string reduction_of(const Call& call) {
  return choice(call, "reduction", {"none", "add", "mul", "max", "min"});
}

Tensor gather_tuples(const Tensor& x, const Tensor& indices, int64_t batch_dims) {
  const Rows rows = index_rows(x, indices, batch_dims);
  return gather(rows.table, rows.numbers);
}

/// Each element's place in the flattened tensor.
Tensor flat_places(const Tensor& x) { return reshape(arange(x.runtime(), x.size()), x.shape()); }

/// Combines each update with the element of input 0 at its flat place. Sorted by place, the updates
/// of an element form a run, and passes of doubling distance gather each run into its last item.
Tensor scatter_combining(const Call& call, const Tensor& places) {
  const Tensor& x = call[0];
  require(same(places.extents(), call[2].extents()), "the updates must have the shape ",
          places.extents(), ", not ", call[2].extents());
  const int64_t count = places.size();
  if (count == 0) return x;
  const std::string reduction = reduction_of(call);
  const auto combine = reduction == "mul" ? mul : reduction == "max" ? maximum : minimum;

  const Tensor order = argsort(reshape(places, {count}), 0);
  const Tensor targets = gather(reshape(places, {count}), order);
  Tensor updates = gather(reshape(call[2], {count}), order);
  for (int64_t distance = 1; distance < count; distance *= 2) {
    const auto earlier = [&](const Tensor& items) { return narrow(items, 0, 0, count - distance); };
    const auto later = [&](const Tensor& items) {
      return narrow(items, 0, distance, count - distance);
    };
    const Tensor joined = where(equal(earlier(targets), later(targets)),
                                combine(earlier(updates), later(updates)), later(updates));
    updates = concat({narrow(updates, 0, 0, distance), joined}, 0);
  }
  // All items but a run's last go to a spare element.
  const Tensor next = pad(narrow(targets, 0, 1, count - 1), {0}, {1}, {0}, -1);
  const Tensor kept = where(equal(targets, next), scalar_like(targets, x.size()), targets);
  const Tensor flat = pad(reshape(x, {x.size()}), {0}, {1}, {0});
  const Tensor y = scatter_elements(flat, kept, combine(gather(flat, targets), updates), 0, false);
  return reshape(narrow(y, 0, 0, x.size()), x.shape());
}

Tensor scatter_along_axis(const Call& call) {
  const auto axis = call.attr<int64_t>("axis", 0);
  const std::string reduction = reduction_of(call);
  if (reduction == "none" || reduction == "add") {
    return scatter_elements(call[0], call[1], call[2], axis, reduction == "add");
  }
  return scatter_combining(call, gather_elements(flat_places(call[0]), call[1], axis));
}

Tensor scatter_tuples(const Call& call) {
  const std::string reduction = reduction_of(call);
  if (reduction == "none" || reduction == "add") {
    return scatter_rows(call[0], call[1], call[2], reduction == "add");
  }
  return scatter_combining(call, gather_tuples(flat_places(call[0]), call[1], 0));
}

/// Turns each row's first elements around, as many as its length says.
Tensor reverse_sequences(const Call& call) {
  const Tensor& x = call[0];
  const auto time_axis = call.attr<int64_t>("time_axis", 0);
  const auto batch_axis = call.attr<int64_t>("batch_axis", 1);
  require((time_axis == 0 || time_axis == 1) && batch_axis == 1 - time_axis,
          "of time_axis and batch_axis, one must be 0 and the other 1");
  const Tensor times =
      with_trailing_axes(arange(call.runtime(), x.dim(time_axis)), x.rank() - time_axis);
  const Tensor lengths = with_trailing_axes(call[1], x.rank() - batch_axis);
  const Tensor sources = where(less(times, lengths), lengths - 1 - times, times);
  return gather_elements(x, expand(sources, x.shape()), time_axis);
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
    return gather_tuples(call[0], call[1], call.attr<int64_t>("batch_dims", 0));
  });
  for (const char* op : {"Scatter", "ScatterElements"}) {
    declare(registrar, {op, 3, {"axis", "reduction"}}, scatter_along_axis);
  }
  declare(registrar, {"ScatterND", 3, {"reduction"}}, scatter_tuples);
  declare(registrar, {"ReverseSequence", 2, {"batch_axis", "time_axis"}, 10}, reverse_sequences);
  declare_exact(registrar, {"OneHot", 3, {"axis"}}, one_hot);
}

}  // namespace tenon::onnx
