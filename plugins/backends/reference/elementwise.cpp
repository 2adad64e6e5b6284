// Ops in which each element of the result stands alone.
#include <cmath>
#include <cstring>

#include "common/philox.hpp"
#include "primitive.hpp"

namespace tenon::reference {
namespace {

/// The loops take their function by pointer, so that each is compiled once for each wide type.
template <class Wide>
void map(const Operands& operands, Wide (*function)(Wide)) {
  const Array& y = operands.outputs[0];
  for (int64_t offset = 0, size = y.size(); offset < size; ++offset)
    y.set(offset, function(operands.inputs[0].get<Wide>(offset)));
}

Shape strides_as(const Array& input, const Array& output) {
  return broadcast_strides(input.shape, input.strides(), output.shape.size());
}

template <class Wide>
void zip(const Operands& operands, Wide (*function)(Wide, Wide)) {
  const Array& a = operands.inputs[0];
  const Array& b = operands.inputs[1];
  const Array& y = operands.outputs[0];
  const Shape a_strides = strides_as(a, y);
  const Shape b_strides = strides_as(b, y);
  int64_t offset = 0;
  for (const Shape& index : Indices(y.shape)) {
    y.set(offset++, function(a.get<Wide>(offset_of(index, a_strides)),
                             b.get<Wide>(offset_of(index, b_strides))));
  }
}

template <class Function>
Primitive unary(Function /*stateless*/) {
  return {[](const Operands& operands) {
    visit_wide(operands.inputs[0].dtype, [&]<class Wide>(Wide) {
      map<Wide>(operands, [](Wide x) -> Wide { return Function()(x); });
    });
  }};
}

template <class Function>
Primitive floating(Function /*stateless*/) {
  return {[](const Operands& operands) { map<double>(operands, Function()); }};
}

template <class Function>
Primitive binary(Function /*stateless*/) {
  return {[](const Operands& operands) {
    visit_wide(operands.inputs[0].dtype, [&]<class Wide>(Wide) {
      zip<Wide>(operands, [](Wide a, Wide b) -> Wide { return Function()(a, b); });
    });
  }};
}

/// The bits of a signed type are extended by its sign.
template <class Function>
Primitive on_bits(Function /*stateless*/) {
  return {[](const Operands& operands) { zip<uint64_t>(operands, Function()); }};
}

void shift_right(const Operands& operands) {
  if (operands.inputs[0].dtype == DType::uint64) {
    zip<uint64_t>(operands, [](uint64_t x, uint64_t count) { return count < 64 ? x >> count : 0; });
  } else {
    zip<int64_t>(operands,
                 [](int64_t x, int64_t count) { return x >> std::min<uint64_t>(count, 63); });
  }
}

void reinterpret(const Operands& operands) {
  const Array& y = operands.outputs[0];
  if (y.size() > 0) std::memcpy(y.data, operands.inputs[0].data, y.size() * size_of(y.dtype));
}

void angle(const Operands& operands) {
  zip<double>(operands, [](double y, double x) { return std::atan2(y, x); });
}

void where(const Operands& operands) {
  const Array& condition = operands.inputs[0];
  const Array& a = operands.inputs[1];
  const Array& b = operands.inputs[2];
  const Array& y = operands.outputs[0];
  const Shape condition_strides = strides_as(condition, y);
  const Shape a_strides = strides_as(a, y);
  const Shape b_strides = strides_as(b, y);
  int64_t offset = 0;
  for (const Shape& index : Indices(y.shape)) {
    const bool holds = condition.get<int64_t>(offset_of(index, condition_strides)) != 0;
    y.copy(offset++, holds ? a : b, offset_of(index, holds ? a_strides : b_strides));
  }
}

void random_uniform(const Operands& operands) {
  const auto key = operands.inputs[0].get<uint64_t>(0);
  const auto counter = operands.inputs[0].get<uint64_t>(1);
  const Array& y = operands.outputs[0];
  for (int64_t offset = 0, size = y.size(); offset < size; ++offset)
    y.set<double>(offset, unit_float(philox(key, offset / 4, counter)[offset % 4]));
}

}  // namespace

void add_elementwise(Primitives& primitives) {
  primitives.insert({
      {"neg", unary([](auto x) { return scalar::neg(x); })},
      {"abs", unary([](auto x) { return scalar::abs(x); })},
      {"sign", unary([](auto x) { return scalar::sign(x); })},
      {"add", binary([](auto a, auto b) { return scalar::add(a, b); })},
      {"sub", binary([](auto a, auto b) { return scalar::sub(a, b); })},
      {"mul", binary([](auto a, auto b) { return scalar::mul(a, b); })},
      {"div", binary([](auto a, auto b) { return scalar::div(a, b); })},
      {"fmod", binary([](auto a, auto b) { return scalar::fmod(a, b); })},
      {"pow", binary([](auto a, auto b) { return scalar::pow(a, b); })},
      {"maximum", binary([](auto a, auto b) { return scalar::maximum(a, b); })},
      {"minimum", binary([](auto a, auto b) { return scalar::minimum(a, b); })},

      {"exp", floating([](double x) { return std::exp(x); })},
      {"log", floating([](double x) { return std::log(x); })},
      {"log1p", floating([](double x) { return std::log1p(x); })},
      {"sqrt", floating([](double x) { return std::sqrt(x); })},
      {"sin", floating([](double x) { return std::sin(x); })},
      {"cos", floating([](double x) { return std::cos(x); })},
      {"tanh", floating([](double x) { return std::tanh(x); })},
      {"erf", floating([](double x) { return std::erf(x); })},
      {"atan2", {angle}},
      {"floor", floating([](double x) { return std::floor(x); })},
      {"round", floating([](double x) { return std::nearbyint(x); })},

      {"equal", binary([](auto a, auto b) { return a == b; })},
      {"less", binary([](auto a, auto b) { return a < b; })},
      {"less_equal", binary([](auto a, auto b) { return a <= b; })},
      {"is_nan", unary([](auto x) { return scalar::is_nan(x); })},
      {"logical_not", unary([](auto x) { return x == 0; })},
      {"logical_and", binary([](auto a, auto b) { return a != 0 && b != 0; })},
      {"logical_or", binary([](auto a, auto b) { return a != 0 || b != 0; })},
      {"where", {where}},

      {"bitwise_and", on_bits([](uint64_t a, uint64_t b) { return a & b; })},
      {"bitwise_or", on_bits([](uint64_t a, uint64_t b) { return a | b; })},
      {"bitwise_xor", on_bits([](uint64_t a, uint64_t b) { return a ^ b; })},
      {"shift_left",
       on_bits([](uint64_t x, uint64_t count) { return count < 64 ? x << count : 0; })},
      {"shift_right", {shift_right}},
      {"reinterpret", {reinterpret, {"dtype"}}},

      // Storing an element converts it.
      {"cast", {unary([](auto x) { return x; }).compute, {"dtype"}}},
      {"random_uniform", {random_uniform, {"shape"}}},
  });
}

}  // namespace tenon::reference
