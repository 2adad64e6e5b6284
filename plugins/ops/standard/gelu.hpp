// The constants of GELU, for its lowering and for the rule that recognises it.
#pragma once

#include <numbers>

namespace tenon::standard {

inline constexpr double gelu_erf_scale = 1 / std::numbers::sqrt2;
inline constexpr double gelu_tanh_scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double gelu_cubic = 0.044715;

}  // namespace tenon::standard
