// Text, cut into rows and cells as RFC 4180 has it, with any line ends.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::csv {

/// Without spaces of any width at its ends.
std::string_view trimmed(std::string_view text);

struct Record {
  int64_t number = 0;                ///< from 1, as a spreadsheet counts rows
  std::vector<std::string> cells{};  ///< unquoted, trimmed and composed
  const char* fault = nullptr;       ///< what is wrong with its last cell, if anything

  int64_t filled() const;
};

class Records {
 public:
  Records(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  /// Passes over rows that have nothing in them. Returns whether there was another.
  bool next(Record& record);

 private:
  const char* read_cell(std::string& cell);
  std::string_view take_until_delimiter();

  std::string_view rest_;
  char delimiter_;
  int64_t number_ = 0;
};

}  // namespace tenon::csv
