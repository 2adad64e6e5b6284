// The table in a file: its header and its rows, without whatever stands around them.
#pragma once

#include <functional>

#include "options.hpp"
#include "records.hpp"
#include "text_file.hpp"

namespace tenon::csv {

class Sheet {
 public:
  /// The names that are `expected` help to tell the header from a title. Where one is the `target`,
  /// rows that lack it are left out.
  Sheet(RuntimeRef runtime, std::string path, const Options& options,
        const std::vector<std::string>& expected, const std::string& target);

  const std::string& path() const { return path_; }
  char delimiter() const { return delimiter_; }
  int64_t row_count() const { return row_count_; }
  /// Empty for a column without one; "1", "2" and so on if there is no header.
  const std::vector<std::string>& names() const { return names_; }
  /// What was assumed or left out, for the log.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Letter case, spaces and underscores count only where two names differ by nothing else.
  size_t column(const std::string& name) const;
  /// As in `houses.csv, row 3, column "rooms"`.
  std::string place(int64_t row, size_t column) const;

  /// Each record has a cell for every column. `index` counts them from 0.
  void for_each_row(const std::function<void(int64_t index, const Record& row)>& visit) const;

 private:
  void find_header(const Options& options, const std::vector<std::string>& expected);
  void find_rows(const std::string& target);
  void check_shape(const Record& record) const;

  std::string path_;
  TextFile file_;
  char delimiter_ = ',';
  std::vector<std::string> names_;
  int64_t header_row_ = 0;
  std::vector<bool> is_data_;  ///< by the number of the row
  int64_t row_count_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace tenon::csv
