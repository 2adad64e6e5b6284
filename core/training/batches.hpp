// A dataset, read in batches that a model takes.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

struct Batch {
  Tensors inputs;  ///< in the model's order
  Tensor labels;   ///< empty if the data has none
};

class BatchReader {
 public:
  /// Adapts the dataset to the model.
  BatchReader(const tn_dataset* dataset, const Graph& model);

  const std::string& source() const { return source_; }
  int64_t row_count() const { return table_.row_count; }
  /// Null if there is none.
  const tn_column* label_column() const {
    return label_place_ < columns_.size() ? &columns_[label_place_] : nullptr;
  }

  /// Placeholders for so many rows, checked against the model.
  Batch describe(int64_t rows) const;
  /// The tensors are used again by the next read of as many rows.
  const Batch& read(std::span<const int64_t> rows);
  /// The labels alone.
  Tensor read_labels(std::span<const int64_t> rows) const;

 private:
  Shape shape_of(size_t column, int64_t rows) const;
  Batch arrange(const Tensors& columns) const;

  Graph model_;
  tn_dataset dataset_;
  tn_table table_{};
  std::string source_;
  std::vector<tn_column> columns_;
  size_t label_place_ = SIZE_MAX;
  Tensors buffers_;
  Batch batch_;
};

/// The rows in the order of one epoch: the same for the same seed on any machine.
std::vector<int64_t> row_order(int64_t rows, bool shuffle, int64_t seed, int64_t epoch);

}  // namespace tenon::core
