// Ops whose results have a size that depends on the data.
#include "common/flow/selection.hpp"

#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

/// A scalar has no axes, and so no coordinates.
Tensor non_zero(const Call& call) {
  const Tensor places = flow::true_places(cast(call[0], DType::boolean));
  if (call[0].rank() == 0) return Tensor::empty(call.runtime(), DType::int64, {0, places.size()});
  return stacked(flow::coordinates(places, call[0].extents()), 0);
}

/// Without the attribute "axis", the op takes all elements as one row.
Tensor along_axis(const Call& call) {
  return call.attrs().has("axis") ? call[0] : with_shape(call[0], {call[0].size()});
}

Tensor compress(const Call& call) {
  require(call[1].rank() == 1, "the condition must have one axis, but is ", call[1]);
  const Tensor x = along_axis(call);
  const auto axis = call.attr<int64_t>("axis", 0);
  const Tensor condition = narrow(call[1], 0, 0, std::min(call[1].size(), x.dim(axis)));
  return gather(x, flow::true_places(cast(condition, DType::boolean)), axis);
}

Tensors unique(const Call& call) {
  const Tensor x = along_axis(call);
  const auto axis = call.attr<int64_t>("axis", 0);
  const flow::Distinct found = flow::distinct_slices(x, axis, call.attr("sorted", true));
  return {gather(x, found.firsts, axis), found.firsts, found.inverse, found.counts};
}

/// From centres and sizes. Which axis is x makes no difference to an overlap.
Tensor corners_of(const Tensor& boxes) {
  const Tensor centre = narrow(boxes, -1, 0, 2);
  const Tensor reach = narrow(boxes, -1, 2, 2) * 0.5;
  return concat({centre - reach, centre + reach}, -1);
}

Tensor suppress(const Call& call) {
  const auto number = [&](size_t input, double fallback) {
    return call.has(input) ? call[input].item() : fallback;
  };
  const int64_t limit =
      std::clamp<int64_t>(call.has(2) ? call[2].item<int64_t>() : 0, 0, call[1].dim(-1));
  const Tensor kept = non_max_suppression(
      call.attr("center_point_box", false) ? corners_of(call[0]) : call[0], call[1], limit,
      number(3, 0), number(4, -std::numeric_limits<double>::infinity()));
  const Tensor places = flow::true_places(greater_equal(kept, scalar_like(kept, 0)));
  Tensors columns = flow::coordinates(places, kept.extents());
  columns[2] = gather(with_shape(kept, {kept.size()}), places);
  return stacked(columns, 1);
}

}  // namespace

void add_selection(const Registrar& registrar) {
  declare_exact(registrar, {"NonZero", 1}, non_zero);
  declare(registrar, {"Compress", 2, {"axis"}}, compress);
  declare_exact(registrar, {"Unique", 1, {"axis", "sorted"}}, unique);
  declare_exact(registrar, {"NonMaxSuppression", 5, {"center_point_box"}}, suppress);
}

}  // namespace tenon::onnx
