// The primitives that rearrange elements.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

Results reshape_shape(const Call& call) {
  check_signature(call, 1, {"shape", "keep"});
  const Tensor& x = call[0];
  const auto keep = call.attr<int64_t>("keep");
  require(keep >= 0 && keep <= x.rank(), "it cannot keep ", keep, " axes of ", x);
  const auto asked = call.attr<Shape>("shape");
  const int64_t count = element_count(x.extents().subspan(keep));

  Shape rest = asked;
  const auto open = std::find(rest.begin(), rest.end(), -1);
  if (open != rest.end()) {
    *open = 1;
    require(std::find(open, rest.end(), -1) == rest.end(), "the shape ", asked,
            " has more than one extent of -1");
    const int64_t known = element_count(rest);
    require(known > 0, "the shape ", asked, " leaves its -1 undecided, since it has no elements");
    *open = count / known;
  }
  if (element_count(rest) != count) {
    fail(TN_INVALID, x, " cannot take the shape ", joined(x.extents().first(keep), asked),
         ": the numbers of elements differ");
  }
  return like(x, joined(x.extents().first(keep), rest));
}

Results reshape_gradient(const Backward& call) { return reshape_to(call.dy(), call[0].shape()); }

Results permute_shape(const Call& call) {
  check_signature(call, 1, {"axes"});
  const Tensor& x = call[0];
  list_attr(call, "axes", x.rank());
  Shape shape = axes_attr(call, x.rank());
  for (int64_t& axis : shape) axis = x.dim(axis);
  return like(x, shape);
}

Results permute_gradient(const Backward& call) {
  const Shape axes = axes_attr(call, call[0].rank());
  Shape inverse(axes.size());
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) inverse[axes[axis]] = axis;
  return permute(call.dy(), inverse);
}

Results broadcast_shape(const Call& call) {
  check_signature(call, 1, {"shape"});
  const auto shape = call.attr<Shape>("shape");
  require(broadcasts_to(call[0].extents(), shape), call[0], " does not broadcast to ", shape);
  return like(call[0], shape);
}

Results broadcast_gradient(const Backward& call) { return sum_to(call.dy(), call[0]); }

Results slice_shape(const Call& call) {
  check_signature(call, 1, {"axes", "starts", "sizes", "steps"});
  const Shape axes = axes_attr(call, call[0].rank());
  const Shape starts = list_attr(call, "starts", axes.size());
  const Shape sizes = list_attr(call, "sizes", axes.size(), 0);
  const Shape steps = list_attr(call, "steps", axes.size());
  Shape shape = call[0].shape();
  for (size_t item = 0; item < axes.size(); ++item) {
    require(steps[item] != 0, "the steps ", steps, " hold a 0");
    const int64_t extent = std::exchange(shape[axes[item]], sizes[item]);
    if (sizes[item] == 0) continue;
    const int64_t first = starts[item];
    const int64_t last = checked_add(first, checked_mul(sizes[item] - 1, steps[item]));
    require(std::min(first, last) >= 0 && std::max(first, last) < extent, "elements ", first,
            " to ", last, " along axis ", axes[item], " do not lie inside ", call[0]);
  }
  return like(call[0], shape);
}

Results slice_gradient(const Backward& call) {
  const Tensor& x = call[0];
  Tensor dy = call.dy();
  if (dy.size() == 0) return zeros_like(x);
  const Shape axes = axes_attr(call, x.rank());
  const auto starts = call.attr<Shape>("starts");
  const auto steps = call.attr<Shape>("steps");
  Shape before(x.rank());
  Shape after(x.rank());
  Shape between(x.rank());
  for (size_t item = 0; item < axes.size(); ++item) {
    const int64_t axis = axes[item];
    const int64_t size = dy.dim(axis);
    const int64_t step = size > 1 ? steps[item] : 1;
    const int64_t last = starts[item] + (size - 1) * step;
    if (step < 0) dy = slice(dy, {axis}, {size - 1}, {size}, {-1});
    before[axis] = std::min(starts[item], last);
    after[axis] = x.dim(axis) - 1 - std::max(starts[item], last);
    between[axis] = std::abs(step) - 1;
  }
  return same(dy.extents(), x.extents()) ? dy : pad(dy, before, after, between);
}

Results concat_shape(const Call& call) {
  check_signature(call, std::max<size_t>(call.inputs().size(), 1), {"axis"});
  check_types(Types::any, call.inputs());
  const int64_t axis = axis_attr(call, call[0].rank());
  Shape shape = call[0].shape();
  int64_t total = 0;
  for (const Tensor& part : call.inputs()) {
    if (part.rank() == call[0].rank()) shape[axis] = part.dim(axis);
    require(same(part.extents(), shape), call[0], " and ", part, " may differ only along axis ",
            axis);
    total = checked_add(total, shape[axis]);
  }
  shape[axis] = total;
  return like(call[0], shape);
}

Results concat_gradient(const Backward& call) {
  const auto axis = call.attr<int64_t>("axis");
  Tensors gradients(call.inputs().size());
  int64_t start = 0;
  for (size_t input = 0; input < gradients.size(); ++input) {
    const int64_t size = call[input].dim(axis);
    if (call.needs(input)) gradients[input] = narrow(call.dy(), axis, start, size);
    start += size;
  }
  return gradients;
}

Results pad_shape(const Call& call) {
  check_signature(call, 1, {"before", "after", "between", "value"});
  Shape shape = call[0].shape();
  const Shape before = list_attr(call, "before", shape.size(), 0);
  const Shape after = list_attr(call, "after", shape.size(), 0);
  const Shape between = list_attr(call, "between", shape.size(), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t gaps = checked_mul(std::max<int64_t>(shape[axis] - 1, 0), between[axis]);
    shape[axis] =
        checked_add(checked_add(shape[axis], gaps), checked_add(before[axis], after[axis]));
  }
  return like(call[0], shape);
}

Results pad_gradient(const Backward& call) {
  const Tensor& x = call[0];
  auto steps = call.attr<Shape>("between");
  for (int64_t& step : steps) step = checked_add(step, 1);
  return slice(call.dy(), all_axes(x), call.attr<Shape>("before"), x.shape(), steps);
}

}  // namespace

void add_views(const Registrar& registrar) {
  add_op(registrar, {.name = "reshape",
                     .description = "The same elements in another shape",
                     .shape = reshape_shape,
                     .gradient = reshape_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "permute",
                     .description = "Reorders the axes",
                     .shape = permute_shape,
                     .gradient = permute_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "broadcast",
                     .description = "Repeats along new axes and those of extent 1",
                     .shape = broadcast_shape,
                     .gradient = broadcast_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "slice",
                     .description = "Evenly spaced elements along some axes",
                     .shape = slice_shape,
                     .gradient = slice_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "concat",
                     .description = "Joins tensors along an axis",
                     .shape = concat_shape,
                     .gradient = concat_gradient,
                     .reads = {shapes_only}});
  add_op(registrar, {.name = "pad",
                     .description = "Puts a value around and between the elements",
                     .shape = pad_shape,
                     .gradient = pad_gradient,
                     .reads = {shapes_only}});
}

}  // namespace tenon::standard
