// Amounts of memory, as people write them.
#pragma once

#include <cctype>
#include <cmath>
#include <tenon/error.hpp>

namespace tenon {

/// The bytes in 4096, 512M, 1.5 gb or 2GiB. Every unit is a power of 1024.
inline int64_t parse_size(std::string_view text) {
  const char* const end = text.data() + text.size();
  double bytes = -1;
  const char* rest = std::from_chars(text.data() + text.starts_with('+'), end, bytes).ptr;
  if (rest != end && *rest == ' ') ++rest;
  std::string unit;
  for (; rest != end; ++rest)
    unit += static_cast<char>(std::tolower(static_cast<unsigned char>(*rest)));
  if (const size_t power = std::string_view("kmgt").find(unit[0]); power != std::string::npos) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.size() > 1 && unit[1] == 'i' ? 2 : 1);
  }
  require((unit.empty() || unit == "b") && bytes >= 0 && bytes < 0x1p62, quote(text),
          " is not a size, such as 4096, 512M or 2GiB");
  return static_cast<int64_t>(bytes);
}

}  // namespace tenon
