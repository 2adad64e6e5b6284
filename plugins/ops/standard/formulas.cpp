#include "formulas.hpp"

namespace tenon::standard {

Shape axis_range(int64_t first, int64_t last) {
  Shape axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape axes_beside_channels(const Tensor& x) { return joined(Shape{0}, axis_range(2, x.rank())); }

Shape leading_extents(const Tensor& x) { return to_shape(x.extents().first(x.rank() - 2)); }

Shape joined(ShapeView front, ShapeView back) {
  Shape whole = to_shape(front);
  for (const int64_t item : back) whole.push_back(item);
  return whole;
}

double count_along(const Tensor& x, const Shape& axes) {
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(x.dim(axis));
  return count;
}

Tensor reshape_to(const Tensor& x, const Shape& shape) {
  return same(x.extents(), shape) ? x : reshape(x, shape);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return same(x.extents(), shape) ? x : broadcast(x, shape);
}

Tensor sum_to(const Tensor& dy, const Tensor& operand) {
  const int64_t added = dy.rank() - operand.rank();
  Shape axes;
  for (int64_t axis = 0; axis < dy.rank(); ++axis) {
    if (dy.dim(axis) != 1 && (axis < added || operand.dim(axis - added) == 1)) axes.push_back(axis);
  }
  return reshape_to(axes.empty() ? dy : sum(dy, axes, added == 0), operand.shape());
}

Tensor plus(const Tensor& a, const Tensor& b) {
  if (a && b) return a + b;
  return a ? a : b;
}

Tensor divided(const Tensor& x, double count) {
  if (count == 1) return x;
  return size_of(x.dtype()) == 2 ? cast(cast(x, DType::float32) / count, x.dtype()) : x / count;
}

Tensor masked(const Tensor& condition, const Tensor& x) {
  return where(condition, x, scalar_like(x, 0));
}

Tensors needed(const Backward& call, Tensors gradients) {
  for (size_t input = 0; input < gradients.size(); ++input) {
    if (!call.needs(input)) gradients[input] = Tensor();
  }
  return gradients;
}

Rule widened(Rule lower) {
  return [lower = std::move(lower)](const Call& call) -> Results {
    const DType narrow_type = call[0].dtype();
    if (narrow_type != DType::float16 && narrow_type != DType::bfloat16) return lower(call);
    Tensors inputs(call.inputs().begin(), call.inputs().end());
    for (Tensor& input : inputs) {
      if (input && input.dtype() == narrow_type) input = cast(input, DType::float32);
    }
    Tensors outputs =
        issue(call.runtime(), *call.get()->op, inputs, call.attrs(), call.output_count());
    for (Tensor& output : outputs) output = cast(output, narrow_type);
    return outputs;
  };
}

}  // namespace tenon::standard
