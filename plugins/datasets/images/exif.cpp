// The one tag of EXIF that matters here.
#include "decoder.hpp"

namespace tenon::images {

Orientation exif_orientation(std::span<const uint8_t> exif) {
  constexpr uint64_t orientation_tag = 0x112;
  constexpr uint64_t entry_bytes = 12;
  constexpr Orientation by_value[] = {
      {false, false, false}, {false, true, false}, {false, true, true}, {false, false, true},
      {true, false, false},  {true, true, false},  {true, true, true},  {true, false, true}};

  const auto number = [&](uint64_t offset, uint64_t bytes) {
    uint64_t value = 0;
    for (uint64_t index = 0; index < bytes && offset + bytes <= exif.size(); ++index) {
      value = value << 8 | exif[offset + (exif[0] == 'M' ? index : bytes - 1 - index)];
    }
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t index = 0; index < number(directory, 2); ++index) {
    const uint64_t entry = directory + 2 + index * entry_bytes;
    const uint64_t value = number(entry + 8, 2);
    if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) return by_value[value - 1];
  }
  return {};
}

}  // namespace tenon::images
