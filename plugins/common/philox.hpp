// The generator behind random_uniform: Philox4x32-10, from Salmon et al., "Parallel random numbers:
// as easy as 1, 2, 3".
#pragma once

#include <array>
#include <cstdint>

namespace tenon {

/// The words for elements 4 * block to 4 * block + 3.
constexpr std::array<uint32_t, 4> philox(uint64_t key, uint64_t block, uint64_t counter) {
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
  std::array<uint32_t, 4> words{low(block), high(block), low(counter), high(counter)};
  uint32_t key_low = low(key);
  uint32_t key_high = high(key);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {high(second) ^ words[1] ^ key_low, low(second), high(first) ^ words[3] ^ key_high,
             low(first)};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return words;
}

/// In [0, 1), from the top 24 bits.
constexpr float unit_float(uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24F; }

}  // namespace tenon
