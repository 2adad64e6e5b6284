// Text that is safe to show on a terminal.
#pragma once

#include <string>

namespace tenon {

/// On one line, and without control characters: names come from files that anyone may have made.
inline std::string printable(std::string_view text) {
  std::string line;
  bool after_control = false;
  for (const char c : text) {
    const bool is_control = static_cast<unsigned char>(c) < ' ' || c == '\x7f';
    if (is_control || (after_control && c == ' ')) {
      after_control = true;
      continue;
    }
    if (after_control) line += ' ';
    after_control = false;
    line += c;
  }
  return line;
}

}  // namespace tenon
