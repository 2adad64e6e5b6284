// A sheet as a dataset.
#pragma once

#include <tenon/plugin/dataset.hpp>

#include "encoding.hpp"

namespace tenon::csv {

/// The text is held only while it is read; after that a row takes one float for each column.
class CsvTable final : public Table {
 public:
  /// Reads nothing yet.
  CsvTable(RuntimeRef runtime, std::string path, Options options);

  /// Says what the file holds, for a model that is yet to be sized.
  void describe_alone();
  /// The features of the first rows, as `model` takes them; it may be empty.
  Dict features_for(const Graph& model, const std::string& name, int64_t most_rows);

  void calibrate(const Graph& model, std::span<const int64_t> rows) override;
  void adapt(const Graph& model) override;
  void read(std::span<const int64_t> rows, std::span<const Tensor> columns) override;

 private:
  /// A sheet with what is known of its columns.
  struct Reading;

  void encode(const Graph& model, bool with_target, int64_t most_rows = INT64_MAX);
  void describe_fields(const Column& input, const Reading& reading);

  RuntimeRef runtime_;
  std::string path_;
  Options options_;
  int64_t row_count_ = 0;
  Column input_;
  std::unique_ptr<Codes> features_;
  std::unique_ptr<Codes> labels_;
  bool has_classes_ = false;
  Graph adapted_to_;
};

}  // namespace tenon::csv
