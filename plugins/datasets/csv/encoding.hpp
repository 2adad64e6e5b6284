// From a sheet's cells to a model's numbers.
#pragma once

#include <map>

#include "schema.hpp"

namespace tenon::csv {

/// Reads one field of each row.
class FieldReader {
 public:
  enum class Role { feature, target };

  FieldReader(const Sheet& sheet, const Survey& survey, const Options& options, const Field& field,
              Role role);

  /// The number as it is written, or the index of the category. None for a cell that is missing or
  /// unseen, where the options and the role allow that.
  std::optional<double> read(const Record& row);
  /// Tells of those cells.
  void report(std::vector<std::string>& warnings) const;

 private:
  std::optional<double> category_of(const std::string& cell) const;

  const Sheet& sheet_;
  const Options& options_;
  const Field& field_;
  Role role_;
  size_t column_;
  char decimal_mark_;
  std::map<std::string, int64_t> exact_;
  std::map<std::string, int64_t> in_lower_case_;  ///< negative where two are alike
  Cell first_gap_;
  int64_t gaps_ = 0;
};

/// Sets the mean and deviation of each field of numbers from the rows with these indices.
void standardize(const Sheet& sheet, const Survey& survey, const Options& options,
                 std::span<Field> fields, FieldReader::Role role, std::span<const int64_t> rows);

/// The rows' fields, each as one float. Categories are spread out only as rows are read.
class Codes {
 public:
  Codes(RuntimeRef runtime, const Sheet& sheet, const Survey& survey, const Options& options,
        Fields fields, FieldReader::Role role, std::vector<std::string>& warnings,
        int64_t most_rows = INT64_MAX);

  /// Fills a row of the batch. A gap gives zeros: the mean, or none of the categories.
  void spread(int64_t row, const Tensor& batch, int64_t place) const;
  /// The index of the first field's category.
  int64_t category(int64_t row) const { return static_cast<int64_t>(*codes_of(row)); }

 private:
  float* codes_of(int64_t row) const;

  Fields fields_;
  int64_t width_;
  Buffer codes_;
};

}  // namespace tenon::csv
