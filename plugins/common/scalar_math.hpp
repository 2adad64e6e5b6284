// What the standard ops do to single elements, wherever C++'s own operators would differ or be
// undefined. T is float, double or an integer type.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace tenon::scalar {

/// The type in which T's arithmetic wraps around: unsigned, and too wide to be promoted to int.
template <class T>
using Wrapping = std::conditional_t<std::floating_point<T>, T,
                                    std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>>;

template <class T>
constexpr bool is_nan(T x) {
  if constexpr (std::floating_point<T>) return std::isnan(x);
  return false;
}

template <class T>
constexpr T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}
template <class T>
constexpr T sub(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}
template <class T>
constexpr T mul(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}
template <class T>
constexpr T neg(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <class T>
constexpr T abs(T x) {
  if constexpr (std::floating_point<T>) return std::fabs(x);
  return x > 0 ? x : neg(x);
}

/// Zero and NaN stay as they are.
template <class T>
constexpr T sign(T x) {
  if (x == 0 || is_nan(x)) return x;
  return static_cast<T>(x > 0 ? 1 : -1);
}

template <class T>
constexpr T div(T a, T b) {
  if constexpr (std::integral<T>) {
    if (b == 0) return 0;
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return neg(a);
  }
  return static_cast<T>(a / b);
}

/// a - div(a, b) b, so an integer divided by 0 is left whole.
template <class T>
constexpr T fmod(T a, T b) {
  if constexpr (std::floating_point<T>) {
    return std::fmod(a, b);
  } else {
    return sub(a, mul(div(a, b), b));
  }
}

/// An integer's negative power is truncated, as div(1, a) is.
template <class T>
constexpr T pow(T a, T b) {
  if constexpr (std::floating_point<T>) {
    return std::pow(a, b);
  } else {
    T result = 1;
    T square = b > 0 ? a : div(T{1}, a);
    for (auto bits = static_cast<std::make_unsigned_t<T>>(abs(b)); bits != 0; bits >>= 1) {
      if (bits & 1U) result = mul(result, square);
      square = mul(square, square);
    }
    return result;
  }
}

template <class T>
constexpr T maximum(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}
template <class T>
constexpr T minimum(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

/// Whether a later element takes the place of the best so far, in argmax and max_pool.
template <class T>
constexpr bool beats(T later, T best) {
  return !is_nan(best) && (later > best || is_nan(later));
}

}  // namespace tenon::scalar
