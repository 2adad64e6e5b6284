// A dataset of tensors that a test already holds.
#pragma once

#include <cstring>
#include <tenon/data.hpp>
#include <tenon/plugin/dataset.hpp>

namespace tenon::test {

class MemoryTable final : public Table {
 public:
  explicit MemoryTable(const Dict& named) {
    std::vector<Column> columns;
    for (const std::string& name : named.keys()) {
      const Tensor& tensor = tensors_.emplace_back(named.at<Tensor>(name.c_str()).to_host());
      columns.push_back({name, tensor.dtype(), to_shape(tensor.extents().subspan(1))});
    }
    describe("rows.npz", tensors_[0].dim(0), columns);
  }

  void read(std::span<const int64_t> rows, std::span<const Tensor> columns) override {
    for (size_t column = 0; column < columns.size(); ++column) {
      const int64_t bytes = tensors_[column].bytes() / tensors_[column].dim(0);
      for (size_t index = 0; columns[column] && index < rows.size(); ++index) {
        std::memcpy(host_pointer(columns[column].address()) + index * bytes,
                    host_pointer(tensors_[column].address()) + rows[index] * bytes, bytes);
      }
    }
  }

 private:
  Tensors tensors_;
};

inline Dataset dataset_of(RuntimeRef runtime, const Dict& columns) {
  return {runtime, Table::to_c(std::make_unique<MemoryTable>(columns))};
}

}  // namespace tenon::test
