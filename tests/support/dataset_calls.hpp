// A dataset, driven as the trainer drives it.
#pragma once

#include <numeric>
#include <tenon/data.hpp>

namespace tenon::test {

inline std::vector<int64_t> all_rows(const Dataset& data) {
  std::vector<int64_t> rows(data.table().row_count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

inline void adapt(const Dataset& data, const Graph& model) {
  check(data.get()->adapt(data.get()->state, model.get()));
}

/// Then adapts. With no rows, on all of them.
inline void calibrate(const Dataset& data, const Graph& model, std::vector<int64_t> rows = {}) {
  if (rows.empty()) rows = all_rows(data);
  check(data.get()->calibrate(data.get()->state, model.get(), rows.data(), rows.size()));
  adapt(data, model);
}

/// Of one column; the others are not asked for.
inline Tensor read_rows(RuntimeRef runtime, const Dataset& data, size_t column,
                        const std::vector<int64_t>& rows) {
  const tn_column& described = *data.table().columns[column];
  Shape shape{std::ssize(rows)};
  shape.insert(shape.end(), described.shape, described.shape + described.rank);
  Tensors columns(data.table().column_count);
  columns[column] = Tensor::empty(runtime, DType{described.dtype}, shape);
  check(data.get()->read(data.get()->state, rows.data(), rows.size(), handles(columns)));
  return columns[column];
}

/// Declares an input "x", and an output of so many columns unless that is 0; it computes nothing.
inline Graph model_taking(RuntimeRef runtime, DType dtype, const Shape& shape,
                          int64_t outputs = 0) {
  Graph model(runtime);
  model.add_input("x", {dtype, true, shape});
  if (outputs > 0) {
    model.add_output("y", model.add_constant("y", Tensor::filled(runtime, dtype, {1, outputs}, 0)));
  }
  return model;
}

}  // namespace tenon::test
