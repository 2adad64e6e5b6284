// Element types.
#pragma once

#include <tenon/c/tensor.h>

#include <limits>
#include <tenon/element_cast.hpp>
#include <tenon/error.hpp>
#include <type_traits>

namespace tenon {

enum class DType : tn_dtype {
  unknown = TN_DTYPE_UNKNOWN,
  boolean = TN_BOOL,
  int8 = TN_INT8,
  int16 = TN_INT16,
  int32 = TN_INT32,
  int64 = TN_INT64,
  uint8 = TN_UINT8,
  uint16 = TN_UINT16,
  uint32 = TN_UINT32,
  uint64 = TN_UINT64,
  float16 = TN_FLOAT16,
  bfloat16 = TN_BFLOAT16,
  float32 = TN_FLOAT32,
  float64 = TN_FLOAT64,
};

constexpr tn_dtype to_c(DType type) { return static_cast<tn_dtype>(type); }
constexpr int64_t size_of(DType type) { return (to_c(type) >> 8 & 0xffU) / 8; }

constexpr bool is_floating(DType type) {
  return (to_c(type) & 0xffU) == (TN_FLOAT32 & 0xffU) || type == DType::bfloat16;
}
/// Signed or unsigned; not bool.
constexpr bool is_integer(DType type) {
  return type != DType::unknown && (to_c(type) & 0xffU) <= 1;
}

inline std::string to_string(DType type) {
  if (type == DType::boolean) return "bool";
  if (type == DType::bfloat16) return "bfloat16";
  if (!is_floating(type) && !is_integer(type)) return "unknown";
  return cat(is_floating(type) ? "float" : (to_c(type) & 1U) ? "uint" : "int", 8 * size_of(type));
}

template <class T>
constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) {
    return DType::boolean;
  } else if constexpr (is_half<T>) {
    return std::same_as<T, Float16> ? DType::float16 : DType::bfloat16;
  } else {
    static_assert(std::is_arithmetic_v<T>, "not an element type");
    const tn_dtype code = std::floating_point<T> ? 2 : std::is_unsigned_v<T> ? 1 : 0;
    return DType{code | static_cast<tn_dtype>(8 * sizeof(T)) << 8 | 1U << 16};
  }
}();

/// Calls `visit` with a zero of the C++ type that `type` stands for.
template <class Visit>
decltype(auto) visit_dtype(DType type, Visit&& visit) {
  switch (type) {
    case DType::boolean: return visit(bool{});
    case DType::int8: return visit(int8_t{});
    case DType::int16: return visit(int16_t{});
    case DType::int32: return visit(int32_t{});
    case DType::int64: return visit(int64_t{});
    case DType::uint8: return visit(uint8_t{});
    case DType::uint16: return visit(uint16_t{});
    case DType::uint32: return visit(uint32_t{});
    case DType::uint64: return visit(uint64_t{});
    case DType::float16: return visit(Float16{});
    case DType::bfloat16: return visit(BFloat16{});
    case DType::float32: return visit(float{});
    case DType::float64: return visit(double{});
    default: fail(TN_UNSUPPORTED, "unknown element type ", to_c(type));
  }
}

}  // namespace tenon
