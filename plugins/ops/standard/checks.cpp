#include "checks.hpp"

#include <cmath>

namespace tenon::standard {

void check_signature(const Call& call, size_t inputs, const Names& attributes,
                     size_t optional_inputs) {
  const size_t given = call.inputs().size();
  if (given < inputs || given > inputs + optional_inputs) {
    fail(TN_INVALID, "it takes ", inputs,
         optional_inputs ? cat(" to ", inputs + optional_inputs) : "",
         inputs + optional_inputs == 1 ? " input" : " inputs", ", not ", given);
  }
  for (size_t input = 0; input < inputs; ++input)
    require(call.has(input), "input ", input, " is missing");

  const Dict attrs = call.attrs();
  for (size_t index = 0; index < attrs.size(); ++index) {
    const std::string_view key = attrs.entry(index).key;
    if (std::find(attributes.begin(), attributes.end(), key) != attributes.end()) continue;
    fail(TN_INVALID, "it has no attribute ", quote(key),
         attributes.empty() ? "" : cat("; it takes ", join(attributes)));
  }
  if (attrs.size() == attributes.size()) return;
  for (const std::string_view key : attributes)
    require(attrs.has(std::string(key).c_str()), "the attribute ", quote(key), " is missing");
}

void check_types(Types allowed, std::span<const Tensor> tensors) {
  const DType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    if (!tensor) continue;
    require(tensor.dtype() == dtype, "its operands must have one element type, but are ",
            tensors[0], " and ", tensor, "; cast one of them");
  }
  require(allowed != Types::number || dtype != DType::boolean,
          "it takes numbers, not bool; cast first");
  require(allowed != Types::floating || is_floating(dtype), "it takes floating-point numbers, not ",
          dtype, "; cast first");
  require(allowed != Types::integer || is_integer(dtype), "it takes integers, not ", dtype,
          "; cast first");
  require(allowed != Types::boolean || dtype == DType::boolean, "it takes bool, not ", dtype,
          "; cast first");
}

void check_types(Types allowed, std::initializer_list<Tensor> tensors) {
  check_types(allowed, std::span(tensors));
}

void check_shape(const char* what, const Tensor& tensor, ShapeView shape) {
  if (!tensor) return;
  require(same(tensor.extents(), shape), what, " must have the shape ", shape, ", not ",
          tensor.extents());
}

void check_operand(const char* what, const Tensor& tensor, DType dtype, ShapeView shape) {
  require(tensor.dtype() == dtype && same(tensor.extents(), shape), what, " must be ", dtype, shape,
          ", not ", tensor);
}

void check_least_rank(const char* what, const Tensor& tensor, int64_t rank) {
  require(tensor.rank() >= rank, what, " must have rank ", rank, " or more, but is ", tensor);
}

bool broadcasts_to(ShapeView from, ShapeView to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t extent, int64_t wanted) { return extent == 1 || extent == wanted; });
}

int64_t axis_attr(const Call& call, int64_t rank) {
  return normalize_axis(call.attr<int64_t>("axis"), rank);
}

Shape axes_attr(const Call& call, int64_t rank) {
  const auto given = call.attr<Shape>("axes");
  Shape axes;
  for (const int64_t item : given) {
    const int64_t axis = normalize_axis(item, rank);
    require(std::find(axes.begin(), axes.end(), axis) == axes.end(), "the axes ", given,
            " name axis ", axis, " twice");
    axes.push_back(axis);
  }
  return axes;
}

Shape list_attr(const Call& call, const char* key, size_t count, int64_t least) {
  auto list = call.attr<Shape>(key);
  require(list.size() == count, '"', key, "\" must be a list of ", count, ", but is ", list);
  for (const int64_t item : list)
    require(item >= least, '"', key, "\" must hold nothing below ", least, ", but is ", list);
  return list;
}

double number_attr(const Call& call, const char* key, double least, double most) {
  const auto number = call.attr<double>(key);
  require(std::isfinite(number), '"', key, "\" must be finite, but is ", number);
  require(number >= least, '"', key, "\" must be at least ", least, ", but is ", number);
  require(number <= most, '"', key, "\" must be at most ", most, ", but is ", number);
  return number;
}

Rule elementwise(size_t inputs, Types allowed, const Names& attributes) {
  return [=](const Call& call) {
    check_signature(call, inputs, attributes);
    check_types(allowed, call.inputs());
    Shape shape;
    for (const Tensor& input : call.inputs()) shape = broadcast_shapes(shape, input.extents());
    return like(call[0], shape);
  };
}

}  // namespace tenon::standard
