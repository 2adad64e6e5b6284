// Ops that make constants and masks from attributes, shapes and known operands.
#include <cmath>

#include "common/onnx/element_types.hpp"
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

Tensor integer_list(RuntimeRef runtime, const Shape& items) {
  return Tensor::from(runtime, {std::ssize(items)}, items);
}

Tensor integer(RuntimeRef runtime, int64_t value) {
  return Tensor::from(runtime, {}, Shape{value});
}

Tensor constant(const Call& call) {
  const Dict attrs = call.attrs();
  require(attrs.size() == 1, "it needs exactly one attribute, but has ", attrs.size());
  const char* key = attrs.entry(0).key;
  if (attrs.has("value")) return attrs.at<Tensor>(key);
  if (attrs.has("value_int")) return integer(call.runtime(), attrs.at<int64_t>(key));
  if (attrs.has("value_ints")) return integer_list(call.runtime(), attrs.at<Shape>(key));
  if (attrs.has("value_float")) {
    return Tensor::filled(call.runtime(), DType::float32, {}, attrs.at<double>(key));
  }
  const auto floats = attrs.at<std::vector<double>>(key);
  return Tensor::from(call.runtime(), {std::ssize(floats)}, floats, DType::float32);
}

Tensor constant_of_shape(const Call& call) {
  const Shape shape = integers(call, 0);
  if (!call.attrs().has("value")) return full(call.runtime(), DType::float32, shape, 0);
  return broadcast(with_shape(call.attr<Tensor>("value"), {}), shape);
}

Tensor shape_of(const Call& call) {
  const int64_t rank = call[0].rank();
  const auto bound = [&](const char* attribute, int64_t fallback) {
    const int64_t axis = call.attr(attribute, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return integer_list(call.runtime(), extents(call[0], bound("start", 0), bound("end", rank)));
}

int64_t range_length(const Call& call) {
  require(call[2].item() != 0, "its step is 0");
  if (is_floating(call[0].dtype())) {
    const double steps = std::ceil((call[1].item() - call[0].item()) / call[2].item());
    require(steps < 0x1p62, "it would have ", steps, " elements");
    return static_cast<int64_t>(std::max(steps, 0.0));
  }
  const auto step = call[2].item<int64_t>();
  const int64_t span =
      checked_add(call[1].item<int64_t>(), checked_mul(call[0].item<int64_t>(), -1));
  if (span == 0 || (span < 0) != (step < 0)) return 0;
  return checked_add((span < 0 ? span + 1 : span - 1) / step, 1);
}

Tensor range(const Call& call) {
  const int64_t count = range_length(call);
  const DType dtype = call[0].dtype();
  if (is_floating(dtype) && !(is_fixed(call[0]) && is_fixed(call[2]))) {
    return with_shape(call[0], {}) + arange(call.runtime(), count, dtype) * with_shape(call[2], {});
  }
  Tensor result = Tensor::empty(call.runtime(), dtype, {count});
  visit_dtype(dtype, [&]<class T>(T) {
    // Unsigned, since a product may pass the limit of int64 where the sum does not.
    using Number = std::conditional_t<std::integral<T>, int64_t, double>;
    using Sum = std::conditional_t<std::integral<T>, uint64_t, double>;
    const Sum start = call[0].item<Number>();
    const Sum step = call[2].item<Number>();
    T* elements = result.mutable_data<T>();
    for (int64_t index = 0; index < count; ++index) {
      elements[index] = element_cast<T>(start + index * step);
    }
  });
  return result;
}

/// For the last two axes of x, each element's column less its row.
Tensor diagonal_numbers(const Tensor& x) {
  require(x.rank() >= 2, "it takes matrices, but the shape is ", x.extents());
  return multiples(x.runtime(), x.dim(-1), 1) -
         with_trailing_axes(multiples(x.runtime(), x.dim(-2), 1), 2);
}

Tensor eye_like(const Call& call) {
  const DType dtype = dtype_from(call.attr<int64_t>("dtype", code_of(call[0].dtype())));
  const Tensor diagonal = integer(call.runtime(), call.attr<int64_t>("k", 0));
  return cast(equal(diagonal_numbers(call[0]), diagonal), dtype);
}

Tensor triangle(const Call& call) {
  const Tensor& x = call[0];
  const Tensor numbers = diagonal_numbers(x);
  const Tensor edge = call.has(1) ? with_shape(call[1], {}) : integer(call.runtime(), 0);
  const Tensor kept =
      call.attr("upper", true) ? greater_equal(numbers, edge) : less_equal(numbers, edge);
  return where(kept, x, scalar_like(x, 0));
}

}  // namespace

void add_constants(const Registrar& registrar) {
  declare(registrar,
          {"Constant", 0, {"value", "value_int", "value_ints", "value_float", "value_floats"}},
          constant);
  declare(registrar, {"ConstantOfShape", 1, {"value"}}, constant_of_shape);
  declare(registrar, {"Shape", 1, {"start", "end"}}, shape_of);
  declare_unary(registrar, "Size", [](const Tensor& x) { return integer(x.runtime(), x.size()); });
  declare(registrar, {"Range", 3}, range);
  declare_exact(registrar, {"EyeLike", 1, {"dtype", "k"}}, eye_like);
  declare(registrar, {"Trilu", 2, {"upper"}}, triangle);
}

}  // namespace tenon::onnx
