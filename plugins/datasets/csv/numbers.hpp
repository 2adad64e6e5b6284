// Numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string>

namespace tenon::csv {

/// With this decimal mark, '.' or ','. Digits may be grouped by the other mark, by spaces or by
/// apostrophes. A currency sign is dropped, a percent sign divides by 100, and brackets negate.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

/// With either mark.
bool is_number(std::string_view cell);

/// Whether it is empty, or one of the usual ways to say that a number is not known.
bool is_missing(std::string_view cell);

/// The shortest text that gives this number, without an exponent if it is whole.
std::string number_name(double value);

}  // namespace tenon::csv
