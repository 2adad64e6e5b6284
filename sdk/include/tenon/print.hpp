// A tensor's elements as text.
#pragma once

#include <ostream>
#include <tenon/tensor.hpp>

namespace tenon {

namespace detail {

class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : data_(tensor.to_host()),
        strides_(row_major_strides(data_.extents())),
        abridges_(data_.size() > most_whole) {}

  /// The first pass finds the widest element.
  std::string text() {
    block(0, 0);
    return block(0, 0);
  }

 private:
  static constexpr int64_t most_whole = 1000;
  static constexpr int64_t edge = 3;
  static constexpr int digits = 5;

  std::string element(int64_t place) {
    std::string text = visit_dtype(data_.dtype(), [&]<class T>(T) {
      const T value = data_.data<T>()[place];
      if constexpr (std::integral<T>) {
        return cat(+value);
      } else {
        char buffer[32];
        return std::string(buffer,
                           std::to_chars(buffer, std::end(buffer), element_cast<double>(value),
                                         std::chars_format::general, digits)
                               .ptr);
      }
    });
    if (data_.dtype() == DType::boolean) text = text == "1" ? "true" : "false";
    width_ = std::max(width_, text.size());
    return text.insert(0, width_ - text.size(), ' ');
  }

  std::string block(int64_t axis, int64_t first) {
    if (axis == data_.rank()) return element(first);
    const int64_t extent = data_.dim(axis);
    std::vector<std::string> items;
    for (int64_t index = 0; index < extent; ++index) {
      if (abridges_ && index == edge && extent > 2 * edge) {
        items.emplace_back("...");
        index = extent - edge;
      }
      items.push_back(block(axis + 1, first + index * strides_[axis]));
    }
    const int64_t lines = data_.rank() - axis - 1;
    return cat(
        '[',
        join(items, cat(',', std::string(lines, '\n'), std::string(lines ? axis + 1 : 1, ' '))),
        ']');
  }

  Tensor data_;
  Shape strides_;
  bool abridges_;
  size_t width_ = 0;
};

}  // namespace detail

/// The elements in nested brackets, to five digits, and then the type and the shape. Of more than
/// 1,000 elements it shows the ends of each axis.
inline std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  const bool has_elements = tensor && (tensor.has_value() || tensor.is_variable());
  if (has_elements) stream << (tensor.size() ? detail::Printer(tensor).text() : "[]") << ' ';
  return stream << to_string(tensor);
}

}  // namespace tenon
