#include "surgery/row_tracker.hpp"

#include "surgery/probe.hpp"

namespace tenon::core {
namespace {

/// For an axis whose elements meet in the result, or of which nothing is known.
constexpr int64_t mixed = -1;

/// Their operands' axes line up from the last.
constexpr std::string_view aligned_ops[] = {
    "abs",     "add",        "broadcast", "cast",  "clamp",       "cos",           "div",
    "equal",   "erf",        "exp",       "floor", "fmod",        "gelu",          "is_nan",
    "less",    "less_equal", "log",       "log1p", "logical_and", "logical_not",   "logical_or",
    "maximum", "minimum",    "mul",       "neg",   "pad",         "pow",           "relu",
    "round",   "sigmoid",    "sign",      "sin",   "sqrt",        "stop_gradient", "sub",
    "tanh",    "where"};

int64_t through_reduction(const Shape& axes, bool keeps_axes, int64_t axis, int64_t rank) {
  int64_t result = axis;
  for (const int64_t reduced : axes) {
    if (normalize_axis(reduced, rank) == axis) return mixed;
    if (normalize_axis(reduced, rank) < axis && !keeps_axes) --result;
  }
  return result;
}

int64_t through_matmul(const Call& call, size_t input, int64_t axis, int64_t result_rank) {
  const int64_t rank = call[input].rank();
  if (axis < rank - 2) return axis + result_rank - rank;
  const bool is_last = (axis == rank - 1) != call.attr<bool>(input ? "transpose_b" : "transpose_a");
  if (input == 0) return is_last ? mixed : result_rank - 2;
  return is_last ? result_rank - 1 : mixed;
}

/// Where the attribute "axes" has the axis; past its end if nowhere.
int64_t place_in_axes(const Call& call, int64_t axis) {
  const auto axes = call.attr<Shape>("axes");
  return std::ranges::find(axes, axis,
                           [&](int64_t item) { return normalize_axis(item, call[0].rank()); }) -
         axes.begin();
}

/// The axis of the result that an operand's axis becomes, each element in its place.
int64_t axis_in_result(const Call& call, size_t input, int64_t axis, int64_t result_rank) {
  const int64_t rank = call[input].rank();
  const auto own_axis = [&] { return normalize_axis(call.attr<int64_t>("axis"), call[0].rank()); };
  if (std::ranges::any_of(aligned_ops, [&](std::string_view op) { return call.is(op); }))
    return axis + result_rank - rank;
  if (call.is("matmul")) return through_matmul(call, input, axis, result_rank);
  if (call.is("attention")) return axis < rank - 2 ? axis + result_rank - rank : mixed;
  if (is_any(call, {"conv", "conv_backward_data", "max_pool", "avg_pool", "batch_norm_inference"}))
    return input == 0 && axis == 0 ? 0 : mixed;
  if (call.is("layer_norm")) return input == 0 && axis < own_axis() ? axis : mixed;
  if (is_any(call, {"softmax", "log_softmax", "cumsum", "concat", "gather_elements"}))
    return axis == own_axis() ? mixed : axis;
  if (is_any(call, {"sum", "prod", "amax", "amin", "mean"}))
    return through_reduction(call.attr<Shape>("axes"), call.attr<bool>("keep_dims"), axis, rank);
  if (call.is("argmax")) return through_reduction({own_axis()}, false, axis, rank);
  if (call.is("permute")) return place_in_axes(call, axis);
  if (call.is("slice")) {
    const auto steps = call.attr<Shape>("steps");
    const int64_t item = place_in_axes(call, axis);
    return item == std::ssize(steps) || steps[item] == 1 ? axis : mixed;
  }
  if (!call.is("gather")) return mixed;
  if (input == 1) return own_axis() + axis;
  if (axis == own_axis()) return mixed;
  return axis < own_axis() ? axis : axis + result_rank - rank;
}

}  // namespace

std::optional<RowPlace> place_after_reshape(ShapeView from, RowPlace place, ShapeView to,
                                            int64_t rows) {
  if (element_count(to) == 0) return std::nullopt;
  const int64_t runs = element_count(from.first(place.axis)) * place.outer;
  std::optional<RowPlace> found;
  for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
    const int64_t before = element_count(to.first(axis));
    if (runs % before != 0 || before * to[axis] % (runs * rows) != 0) continue;
    if (to[axis] == rows) return RowPlace{axis, 1};
    // Between two axes, rows are merged with the heads after them, but never with the features.
    if (!found || axis + 1 < std::ssize(to)) found = RowPlace{axis, runs / before};
  }
  return found;
}

std::optional<RowPlace> RowTracker::place_of(const Tensor& tensor) {
  if (!tensor) return std::nullopt;
  if (const auto known = places_.find(tensor.get()); known != places_.end()) return known->second;
  const Call call(tn_symbol_origin(tensor.get(), nullptr));
  if (!call) return std::nullopt;
  const std::optional<RowPlace> place = follow(call, tensor);
  return places_[tensor.get()] = place;
}

std::optional<RowPlace> RowTracker::follow(const Call& call, const Tensor& result) {
  const auto expect = [&](bool holds) {
    require(holds, "its ", call.get()->op->name, " does not treat each row alone");
  };
  std::optional<RowPlace> found;
  for (size_t input = 0; input < call.inputs().size(); ++input) {
    std::optional<RowPlace> place = place_of(call.optional(input));
    if (!place) continue;
    if (call.is("reshape")) {
      place = place_after_reshape(call[0].extents(), *place, result.extents(), rows_);
      expect(place.has_value());
      return place;
    }
    const int64_t extent = call[input].dim(place->axis);
    place->axis = axis_in_result(call, input, place->axis, result.rank());
    expect(place->axis != mixed && result.dim(place->axis) == extent && (!found || found == place));
    found = place;
  }
  // What does not depend on the rows must be the same for each.
  for (size_t input = 0; found && input < call.inputs().size(); ++input) {
    if (!call.has(input) || place_of(call[input])) continue;
    for (int64_t axis = 0; axis < call[input].rank(); ++axis)
      expect(call[input].dim(axis) == 1 ||
             axis_in_result(call, input, axis, result.rank()) != found->axis);
  }
  return found;
}

}  // namespace tenon::core
