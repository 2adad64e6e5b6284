// The 16-bit floating-point types, as storage: arithmetic is done in float.
#pragma once

#include <bit>
#include <cstdint>

namespace tenon {

/// IEEE binary16. Rounds to the nearest, ties to even.
struct Float16 {
  uint16_t bits = 0;

  Float16() = default;
  constexpr explicit Float16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffffU;
    uint32_t rest = 0;
    if (magnitude >= 0x47800000U) {  // 65536 and beyond, or NaN
      rest = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    } else if (magnitude < 0x38800000U) {
      // Subnormal. Floats near 0.5 are 2^-24 apart, so the addition does the rounding.
      rest = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else {
      rest = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>((word >> 16 & 0x8000U) | rest);
  }

  constexpr explicit operator float() const {
    const uint32_t rest = bits & 0x7fffU;
    float magnitude = static_cast<float>(rest) * 0x1p-24F;
    if (rest >= 0x400U) {
      magnitude = std::bit_cast<float>((rest << 13) + ((rest >= 0x7c00U ? 224U : 112U) << 23));
    }
    return bits & 0x8000U ? -magnitude : magnitude;
  }
};

/// The upper half of a float. Rounds to the nearest, ties to even.
struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  constexpr explicit BFloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const bool is_nan = (word & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>((is_nan ? word | 0x400000U : word + 0x7fffU + (word >> 16 & 1U)) >>
                                 16);
  }

  constexpr explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace tenon
