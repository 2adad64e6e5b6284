// The primitives that take indices.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

void check_indices(const Tensor& indices) {
  require(indices.dtype() == DType::int32 || indices.dtype() == DType::int64,
          "the indices must be int32 or int64, not ", indices.dtype());
}

/// `shape`, with `count` extents from `axis` on replaced.
Shape spliced(ShapeView shape, int64_t axis, int64_t count, ShapeView replacement) {
  return joined(joined(shape.first(axis), replacement), shape.subspan(axis + count));
}

Results gather_shape(const Call& call) {
  check_signature(call, 2, {"axis"});
  check_indices(call[1]);
  const Tensor& x = call[0];
  return like(x, spliced(x.extents(), axis_attr(call, x.rank()), 1, call[1].extents()));
}

Results gather_gradient(const Backward& call) {
  const int64_t axis = axis_attr(call, call[0].rank());
  return gather_backward(call.dy(), call[1], axis, call[0].dim(axis));
}

Results gather_backward_shape(const Call& call) {
  check_signature(call, 2, {"axis", "extent"});
  const Tensor& dy = call[0];
  const Tensor& indices = call[1];
  check_types(Types::number, {dy});
  check_indices(indices);
  check_least_rank("dy", dy, indices.rank());
  const int64_t axis = axis_attr(call, dy.rank() - indices.rank() + 1);
  check_shape("the indices", indices, dy.extents().subspan(axis, indices.rank()));
  return like(dy, spliced(dy.extents(), axis, indices.rank(), Shape{call.attr<int64_t>("extent")}));
}

Results gather_backward_gradient(const Backward& call) {
  return gather(call.dy(), call[1], call.attr<int64_t>("axis"));
}

void check_element_indices(const Call& call) {
  const Tensor& x = call[0];
  const Tensor& indices = call[1];
  check_indices(indices);
  const int64_t indexed = axis_attr(call, x.rank());
  require(indices.rank() == x.rank(), "the indices, ", indices, ", must have the rank of ", x);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    require(axis == indexed || indices.dim(axis) <= x.dim(axis), "the indices, ", indices,
            ", reach beyond ", x, " along axis ", axis);
  }
}

Results gather_elements_shape(const Call& call) {
  check_signature(call, 2, {"axis"});
  check_element_indices(call);
  return like(call[0], call[1].shape());
}

Results gather_elements_gradient(const Backward& call) {
  return scatter_elements(zeros_like(call[0]), call[1], call.dy(), call.attr<int64_t>("axis"),
                          true);
}

Results scatter_elements_shape(const Call& call) {
  check_signature(call, 3, {"axis", "accumulate"});
  check_element_indices(call);
  check_types(call.attr<bool>("accumulate") ? Types::number : Types::any, {call[0], call[2]});
  check_shape("the updates", call[2], call[1].extents());
  return like(call[0]);
}

/// Whether each update is the last one for its place, and so is not overwritten.
Tensor survives(const Call& call, int64_t axis) {
  const Tensor& indices = call[1];
  Shape along_axis(indices.rank(), 1);
  along_axis[axis] = indices.dim(axis);
  const Tensor order = broadcast_to(
      reshape_to(arange(call.runtime(), indices.dim(axis)), along_axis), indices.shape());
  const Tensor blank = full(call.runtime(), DType::int64, call[0].shape(), 0);
  const Tensor last = scatter_elements(blank, indices, order, axis, false);
  return equal(gather_elements(last, indices, axis), order);
}

Results scatter_elements_gradient(const Backward& call) {
  const int64_t axis = axis_attr(call, call[0].rank());
  const bool accumulate = call.attr<bool>("accumulate");
  Tensors gradients(3);
  if (call.needs(0)) {
    gradients[0] = accumulate
                       ? call.dy()
                       : scatter_elements(call.dy(), call[1], zeros_like(call[2]), axis, false);
  }
  if (call.needs(2)) {
    const Tensor taken = gather_elements(call.dy(), call[1], axis);
    gradients[2] = accumulate ? taken : masked(survives(call, axis), taken);
  }
  return gradients;
}

}  // namespace

void add_indexing(const Registrar& registrar) {
  add_op(registrar, {.name = "gather",
                     .description = "Takes slices along an axis, by their indices",
                     .shape = gather_shape,
                     .gradient = gather_gradient,
                     .reads = {reads_input(1)}});
  add_op(registrar, {.name = "gather_backward",
                     .description = "The gradient of gather",
                     .shape = gather_backward_shape,
                     .gradient = gather_backward_gradient,
                     .reads = {reads_input(1)}});
  add_op(registrar, {.name = "gather_elements",
                     .description = "Takes single elements along an axis, by their indices",
                     .shape = gather_elements_shape,
                     .gradient = gather_elements_gradient,
                     .reads = {reads_input(1)}});
  add_op(registrar, {.name = "scatter_elements",
                     .description = "Puts or adds single elements along an axis, by their indices",
                     .shape = scatter_elements_shape,
                     .gradient = scatter_elements_gradient,
                     .reads = {reads_input(1)}});
}

}  // namespace tenon::standard
