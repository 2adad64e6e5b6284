#include <cmath>
#include <cstring>
#include <functional>

#include "common/scalar_math.hpp"
#include "elementwise/steps.hpp"

namespace tenon::cpu {
namespace {

// A bool is read and written as a byte, which compilers vectorise more readily.
using Flag = uint8_t;

template <class From, class To, auto function>
void unary(const StepOperands& operands) {
  const auto* x = static_cast<const From*>(operands.inputs[0]);
  auto* y = static_cast<To*>(operands.result);
  const int64_t count = operands.count;
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) y[at] = function(x[at]);
}

template <class From, class To, auto function>
void binary(const StepOperands& operands) {
  const auto* a = static_cast<const From*>(operands.inputs[0]);
  const auto* b = static_cast<const From*>(operands.inputs[1]);
  auto* y = static_cast<To*>(operands.result);
  const int64_t count = operands.count;
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) y[at] = function(a[at], b[at]);
}

template <class Word>
void where(const StepOperands& operands) {
  const auto* condition = static_cast<const Flag*>(operands.inputs[0]);
  const auto* a = static_cast<const Word*>(operands.inputs[1]);
  const auto* b = static_cast<const Word*>(operands.inputs[2]);
  auto* y = static_cast<Word*>(operands.result);
  const int64_t count = operands.count;
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) {
    const Word mask = Word{0} - condition[at];
    y[at] = (a[at] & mask) | (b[at] & ~mask);
  }
}

template <class T>
void copy(const StepOperands& operands) {
  std::memmove(operands.result, operands.inputs[0], operands.count * sizeof(T));
}

template <class From, class To>
constexpr StepFunction cast = unary<From, To, element_cast<To, From>>;

constexpr auto equal = [](auto a, auto b) { return a == b; };
constexpr auto less = [](auto a, auto b) { return a < b; };
constexpr auto less_equal = [](auto a, auto b) { return a <= b; };

constexpr auto sine = [](float x) { return std::sin(x); };
constexpr auto cosine = [](float x) { return std::cos(x); };
constexpr auto angle = [](float y, float x) { return std::atan2(y, x); };

constexpr NamedStep float_steps[] = {
    {"sin", unary<float, float, sine>},
    {"cos", unary<float, float, cosine>},
    {"atan2", binary<float, float, angle>},
    {"fmod", binary<float, float, scalar::fmod<float>>},
    {"is_nan", unary<float, Flag, scalar::is_nan<float>>},
    {"equal", binary<float, Flag, equal>},
    {"less", binary<float, Flag, less>},
    {"less_equal", binary<float, Flag, less_equal>},
};

template <int64_t (*function)(int64_t)>
constexpr StepFunction of_integer = unary<int64_t, int64_t, function>;
template <int64_t (*function)(int64_t, int64_t)>
constexpr StepFunction of_integers = binary<int64_t, int64_t, function>;

constexpr NamedStep integer_steps[] = {
    {"neg", of_integer<scalar::neg>},
    {"abs", of_integer<scalar::abs>},
    {"sign", of_integer<scalar::sign>},
    {"add", of_integers<scalar::add>},
    {"sub", of_integers<scalar::sub>},
    {"mul", of_integers<scalar::mul>},
    {"div", of_integers<scalar::div>},
    {"fmod", of_integers<scalar::fmod>},
    {"pow", of_integers<scalar::pow>},
    {"maximum", of_integers<scalar::maximum>},
    {"minimum", of_integers<scalar::minimum>},
    {"equal", binary<int64_t, Flag, equal>},
    {"less", binary<int64_t, Flag, less>},
    {"less_equal", binary<int64_t, Flag, less_equal>},
    {"bitwise_and", binary<int64_t, int64_t, std::bit_and{}>},
    {"bitwise_or", binary<int64_t, int64_t, std::bit_or{}>},
    {"bitwise_xor", binary<int64_t, int64_t, std::bit_xor{}>},
};

constexpr auto opposite = [](Flag x) { return x ^ 1U; };
constexpr auto both = [](Flag a, Flag b) { return a & b; };
constexpr auto either = [](Flag a, Flag b) { return a | b; };

constexpr NamedStep bool_steps[] = {
    {"logical_not", unary<Flag, Flag, opposite>}, {"logical_and", binary<Flag, Flag, both>},
    {"logical_or", binary<Flag, Flag, either>},   {"equal", binary<Flag, Flag, equal>},
    {"less", binary<Flag, Flag, less>},           {"less_equal", binary<Flag, Flag, less_equal>},
};

}  // namespace

StepFunction find_in(std::span<const NamedStep> steps, std::string_view op) {
  for (const NamedStep& step : steps) {
    if (step.op == op) return step.function;
  }
  return nullptr;
}

StepFunction plain_step(DType operands, std::string_view op) {
  switch (operands) {
    case DType::float32: return find_in(float_steps, op);
    case DType::int64: return find_in(integer_steps, op);
    case DType::boolean: return find_in(bool_steps, op);
    default: return nullptr;
  }
}

StepFunction where_step(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return where<uint8_t>;
    case 2: return where<uint16_t>;
    case 4: return where<uint32_t>;
    default: return where<uint64_t>;
  }
}

StepFunction cast_step(DType from, DType to) {
  if (from == to) return visit_dtype(from, []<class T>(T) -> StepFunction { return copy<T>; });
  const DType hub = from == DType::float32 || to == DType::float32 ? DType::float32 : DType::int64;
  if (from != hub && to != hub) return nullptr;
  const bool inwards = to == hub;
  return visit_dtype(inwards ? from : to, [&]<class T>(T) -> StepFunction {
    if (hub == DType::float32) return inwards ? cast<T, float> : cast<float, T>;
    if constexpr (std::integral<T>) return inwards ? cast<T, int64_t> : cast<int64_t, T>;
    return nullptr;
  });
}

}  // namespace tenon::cpu
