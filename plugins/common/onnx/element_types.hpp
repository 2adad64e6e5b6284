// ONNX's numbers for element types.
#pragma once

#include <algorithm>
#include <array>
#include <tenon/dtype.hpp>

namespace tenon::onnx {

/// By their number; unknown where Tenon has no such type.
inline constexpr std::array element_types{
    DType::unknown, DType::float32, DType::uint8,   DType::int8,    DType::uint16,  DType::int16,
    DType::int32,   DType::int64,   DType::unknown, DType::boolean, DType::float16, DType::float64,
    DType::uint32,  DType::uint64,  DType::unknown, DType::unknown, DType::bfloat16};

inline int32_t code_of(DType type) {
  return static_cast<int32_t>(std::ranges::find(element_types, type) - element_types.begin());
}

inline bool is_supported_type(int64_t code) {
  return code > 0 && code < std::ssize(element_types) && element_types[code] != DType::unknown;
}

inline DType dtype_from(int64_t code) {
  if (is_supported_type(code)) return element_types[code];
  require(code > 0, "the element type is missing");
  const char* kind = code == 8    ? "strings"
                     : code <= 15 ? "complex numbers"
                                  : "floats of 8 bits or fewer, or integers of fewer than 8";
  fail(TN_UNSUPPORTED, "ONNX element type ", code, " (", kind, ") is not supported");
}

}  // namespace tenon::onnx
