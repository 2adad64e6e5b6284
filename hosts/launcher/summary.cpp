#include "summary.hpp"

#include <cmath>
#include <iostream>

#include "text_table.hpp"

namespace tenon::launcher {
namespace {

constexpr int64_t shown_elements = 10;

/// Row-major host data, read one element at a time so that a large result is not copied.
class Elements {
 public:
  explicit Elements(const Tensor& tensor) : dtype_(tensor.dtype()), data_(tensor.data()) {}

  double operator[](int64_t index) const {
    return visit_dtype(dtype_, [&]<class T>(T) {
      return element_cast<double>(static_cast<const T*>(data_)[index]);
    });
  }
  std::string text(int64_t index) const {
    return visit_dtype(dtype_, [&]<class T>(T) {
      if constexpr (std::integral<T>) {
        return cat(+static_cast<const T*>(data_)[index]);
      } else {
        return number_text((*this)[index]);
      }
    });
  }

 private:
  DType dtype_;
  const void* data_;
};

std::string statistics_text(const Elements& elements, int64_t size) {
  double smallest = NAN;
  double largest = NAN;
  double sum = 0;
  for (int64_t index = 0; index < size; ++index) {
    const double value = elements[index];
    smallest = std::fmin(smallest, value);
    largest = std::fmax(largest, value);
    sum += value;
  }
  return cat("  min ", number_text(smallest), "  max ", number_text(largest), "  mean ",
             number_text(sum / static_cast<double>(size)));
}

}  // namespace

void print_figures(const Dict& figures) {
  std::vector<Row> rows;
  for (size_t index = 0; index < figures.size(); ++index) {
    const tn_entry& entry = figures.entry(index);
    if (entry.is_list || (entry.kind != TN_ENTRY_INT && entry.kind != TN_ENTRY_FLOAT)) continue;
    rows.push_back({entry.key, entry.kind == TN_ENTRY_INT
                                   ? cat(figures.at<int64_t>(entry.key))
                                   : number_text(figures.at<double>(entry.key))});
  }
  print_table(rows);
}

void print_tensors(const Dict& tensors) {
  for (const std::string& name : tensors.keys()) {
    const auto tensor = tensors.at<Tensor>(name.c_str());
    const Elements elements(tensor);
    const bool is_cut = tensor.size() > shown_elements;
    std::vector<std::string> first;
    for (int64_t index = 0; index < std::min(tensor.size(), shown_elements); ++index) {
      first.push_back(elements.text(index));
    }
    if (is_cut) first.emplace_back("...");
    std::cout << printable(name) << "  " << to_string(tensor)
              << (is_cut ? statistics_text(elements, tensor.size()) : "") << "\n  [" << join(first)
              << "]\n";
  }
}

}  // namespace tenon::launcher
