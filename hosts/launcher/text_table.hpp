// Text for people to read.
#pragma once

#include <string>
#include <vector>

namespace tenon::launcher {

/// On one line, and without control characters: names come from files that anyone may have made.
std::string printable(std::string_view text);

/// To six digits.
std::string number_text(double value);

using Row = std::vector<std::string>;

/// To standard output, in aligned columns.
void print_table(const std::vector<Row>& rows, std::string_view indent = "");

}  // namespace tenon::launcher
