// Converting one element. It needs nothing else of Tenon's, so a device's kernels can use it too.
#pragma once

#include <concepts>
#include <limits>
#include <tenon/half.hpp>

namespace tenon {

template <class T>
constexpr bool is_half = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

/// One element in another type, as the op `cast` defines it: a float becomes an integer by
/// truncating and saturating, with NaN as 0; integers wrap around.
template <class To, class From>
constexpr To element_cast(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (is_half<From>) {
    return element_cast<To>(static_cast<float>(value));
  } else if constexpr (is_half<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value > static_cast<From>(Limits::min())) return static_cast<To>(value);
    return value < 1 ? Limits::min() : To{};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tenon
