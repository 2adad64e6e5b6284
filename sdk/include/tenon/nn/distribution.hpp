// How a weight starts.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>

namespace tenon::nn {

/// The standard fixes the generator's bits, but not those of its distributions, nor those of log
/// and cos. These use integers and exact conversions alone, and so draw alike on any machine.
struct Distribution {
  enum class Kind : uint8_t { constant, uniform, normal };

  Kind kind;
  double scale;

  static Distribution constant(double value) { return {Kind::constant, value}; }
  /// Between -bound and bound.
  static Distribution uniform(double bound) { return {Kind::uniform, bound}; }
  /// Within 0.3% of the normal distribution function, and ending at six deviations.
  static Distribution normal(double deviation) { return {Kind::normal, deviation}; }
  /// PyTorch's default, for the weights and the bias of a layer that sums `fan_in` inputs.
  static Distribution by_fan_in(int64_t fan_in) {
    return uniform(fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0);
  }

  double draw(std::mt19937_64& generator) const {
    if (kind == Kind::constant) return scale;
    if (kind == Kind::uniform)
      return scale * (static_cast<double>(static_cast<int64_t>(generator()) >> 11) * 0x1p-52);
    // Twelve uniform numbers of range 1 add up to variance 1.
    int64_t sum = 0;
    for (int word = 0; word < 3; ++word) {
      const uint64_t bits = generator();
      for (int shift = 0; shift < 64; shift += 16) sum += static_cast<uint16_t>(bits >> shift);
    }
    return scale * (static_cast<double>(sum - 6 * 0xffff) * 0x1p-16);
  }
};

}  // namespace tenon::nn
