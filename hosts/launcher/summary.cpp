#include "summary.hpp"

#include <cmath>
#include <cstdio>
#include <iostream>
#include <numeric>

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

/// A softmax, unless they are probabilities already.
void make_probabilities(std::vector<double>& scores) {
  const auto sum = [&] { return std::accumulate(scores.begin(), scores.end(), 0.0); };
  const auto [smallest, largest] = std::ranges::minmax(scores);
  if (smallest >= 0 && std::abs(sum() - 1) < 1e-3) return;
  for (double& score : scores) score = std::exp(score - largest);
  const double total = sum();
  for (double& score : scores) score /= total;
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

void print_top_classes(const std::string& name, const Tensor& scores, int64_t count) {
  require(is_floating(scores.dtype()) && scores.rank() > 0 && scores.dim(-1) > 1,
          "--top needs a score for each of several classes on the last axis, but ", quote(name),
          " is ", scores, "; --fetch chooses another value");
  const Elements elements(scores);
  const int64_t classes = scores.dim(-1);
  std::vector<double> row(classes);
  std::vector<int64_t> order(classes);
  const auto last = order.begin() + std::min(count, classes);

  std::vector<Row> lines{{"row", "class", "probability"}};
  for (int64_t index = 0; index < scores.size() / classes; ++index) {
    for (int64_t c = 0; c < classes; ++c) row[c] = elements[index * classes + c];
    make_probabilities(row);
    require(std::ranges::none_of(row, [](double p) { return std::isnan(p); }), "row ", index,
            " of ", quote(name), " is not finite, so it has no likeliest class");
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), last, order.end(), [&](int64_t a, int64_t b) {
      return std::pair(-row[a], a) < std::pair(-row[b], b);
    });
    for (const int64_t c : std::span(order.begin(), last)) {
      char probability[16];
      std::snprintf(probability, sizeof probability, "%.4f", row[c]);
      lines.push_back({cat(index), cat(c), probability});
    }
  }
  print_table(lines);
}

}  // namespace tenon::launcher
