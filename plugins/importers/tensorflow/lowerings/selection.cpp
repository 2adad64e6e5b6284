// Ops that choose among elements. Most have results whose size depends on the data.
#include "common/flow/selection.hpp"

#include <cmath>
#include <tenon/ops/selection.hpp>

#include "lowerings.hpp"

namespace tenon::tensorflow {
namespace {

Tensor nonzero_coordinates(const Call& call) {
  const Tensor places = flow::true_places(cast(call[0], DType::boolean));
  if (call[0].rank() == 0) return full(call.runtime(), DType::int64, {places.size(), 0}, 0);
  return stacked(flow::coordinates(places, call[0].extents()), 1);
}

Results unique(const Call& call) {
  const Shape axes = call.has(1) ? integers(call, 1) : Shape{};
  const int64_t axis = axes.empty() ? 0 : normalize_axis(axes[0], call[0].rank());
  const flow::Distinct found = flow::distinct_slices(call[0], axis, false);
  const DType dtype = type_attribute(call, "out_idx", DType::int32);
  return {gather(call[0], found.firsts, axis), cast(found.inverse, dtype),
          cast(found.counts, dtype)};
}

/// The elements of one vector that another lacks, and their places.
Results difference(const Call& call) {
  const Tensor places = flow::true_places(amin(differ(with_axis(call[0], 1), call[1]), {1}));
  return {gather(call[0], places), cast(places, type_attribute(call, "out_idx", DType::int32))};
}

Results partition(const Call& call) {
  const Tensor& numbers = call[1];
  const Tensor rows = with_shape(
      call[0], joined({numbers.size()}, extents(call[0], numbers.rank(), call[0].rank())));
  Tensors parts;
  while (parts.size() < call.output_count())
    parts.push_back(
        gather(rows, flow::true_places(equal(numbers, scalar_like(numbers, parts.size())))));
  return parts;
}

Results top_k(const Call& call) {
  const int64_t k = call.has(1) ? integer(call, 1) : call.attr<int64_t>("k");
  const Tensor places = narrow(argsort(call[0], -1, true), -1, 0, k);
  return {gather_elements(call[0], places, -1),
          cast(places, type_attribute(call, "index_type", DType::int32))};
}

Tensor nth_element(const Call& call) {
  const Tensor order = argsort(call[0], -1, call.attr("reverse", false));
  return slice_at(gather_elements(call[0], narrow(order, -1, integer(call, 1), 1), -1), -1, 0);
}

/// For each element, how many of the boundaries it has reached.
Tensor bucket_numbers(const Call& call) {
  const auto limits = call.attr<std::vector<double>>("boundaries");
  const Tensor boundaries = Tensor::from(call.runtime(), {std::ssize(limits)}, limits);
  const Tensor x = with_axis(cast(call[0], DType::float64), -1);
  return sum(cast(less_equal(boundaries, x), DType::int32), {-1});
}

Tensor unravel(const Call& call) {
  const Shape shape = integers(call, 1);
  require(!shape.empty() && element_count(shape) > 0, "the shape ", shape, " has no places");
  return cast(stacked(flow::coordinates(cast(call[0], DType::int64), shape), 0), call[0].dtype());
}

/// Classes that tie at the boundary are all inside it.
Tensor in_top_k(const Call& call) {
  const int64_t k = call.has(2) ? integer(call, 2) : call.attr<int64_t>("k");
  const Tensor own = gather_elements(call[0], with_axis(call[1], 1), 1);
  const Tensor better = sum(cast(less(own, call[0]), DType::int64), {1});
  return logical_and(less(better, scalar_like(better, k)),
                     amin(less(abs(call[0]), scalar_like(own, HUGE_VAL)), {1}));
}

/// For each value, how many elements of its sorted row come before it.
Tensor search_sorted(const Call& call, Tensor (*precedes)(const Tensor&, const Tensor&)) {
  return sum(cast(precedes(with_axis(call[0], 1), with_axis(call[1], 2)),
                  type_attribute(call, "out_type", DType::int32)),
             {2});
}

}  // namespace

void add_selection(const Registrar& registrar) {
  declare(registrar, "Where", "", nonzero_coordinates);
  declare(registrar, "Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", "out_idx", unique);
  declare(registrar, "ListDiff", "out_idx", difference);
  declare(registrar, "DynamicPartition", "num_partitions", partition);
  declare(registrar, "TopK TopKV2", "k sorted index_type", top_k);
  declare(registrar, "NthElement", "reverse", nth_element);
  declare(registrar, "Bucketize", "boundaries", bucket_numbers);
  declare(registrar, "UnravelIndex", "", unravel);
  declare(registrar, "InTopK InTopKV2", "k", in_top_k);
  declare(registrar, "LowerBound", "out_type",
          [](const Call& call) { return search_sorted(call, less); });
  declare(registrar, "UpperBound", "out_type",
          [](const Call& call) { return search_sorted(call, less_equal); });
}

}  // namespace tenon::tensorflow
