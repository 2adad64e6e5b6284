#include "text_table.hpp"

#include <algorithm>
#include <cstdio>
#include <iostream>

namespace tenon::launcher {

std::string number_text(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.6g", value);
  return text;
}

void print_table(const std::vector<Row>& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column + 1 < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t column = 0, start = line.size(); column < row.size(); ++column) {
      line.resize(start, ' ');
      line += printable(row[column]);
      start += widths[column] + 2;
    }
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

}  // namespace tenon::launcher
