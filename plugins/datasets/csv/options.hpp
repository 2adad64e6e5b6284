// What the user says about a table. Whatever is left empty is found from the file.
#pragma once

#include <optional>
#include <tenon/dict.hpp>

namespace tenon::csv {

struct Options {
  explicit Options(const Dict& stated);

  std::string encoding;
  char delimiter;                 ///< or 0
  char decimal_mark;              ///< or 0
  std::optional<int64_t> header;  ///< its row, or 0 for none

  std::string target;
  std::string task;  ///< "classes" or "regression"
  std::vector<std::string> numbers;
  std::vector<std::string> categories;
  std::vector<std::string> ignored;
  bool standardizes;
  bool refuses_missing;
  bool refuses_unseen;
};

}  // namespace tenon::csv
