// One array of a file.
#pragma once

#include <optional>
#include <tenon/tensor.hpp>

#include "array_header.hpp"

namespace tenon::arrays {

/// The smallest and the largest.
using Range = std::pair<int64_t, int64_t>;

/// Gives row-major elements in this machine's byte order. Unless they are few, they stay in the
/// file, or in an unpacked copy of it, and are read on demand.
class Array {
 public:
  /// `origin` names it in messages.
  Array(RuntimeRef runtime, std::string origin, std::unique_ptr<ByteSource> source);

  const std::string& origin() const { return origin_; }
  DType dtype() const { return header_.dtype; }
  const Shape& shape() const { return header_.shape; }
  bool is_idx() const { return header_.container == Container::idx; }

  /// `first` and `count` are in elements.
  void read(int64_t first, int64_t count, void* out);
  Tensor whole();
  /// Of integers or booleans, if there are any. The first call reads them all.
  std::optional<Range> range();

 private:
  void load();
  void decode(void* elements, int64_t count) const;

  RuntimeRef runtime_;
  std::string origin_;
  std::unique_ptr<ByteSource> source_;  // until they are loaded
  ArrayHeader header_;
  Tensor loaded_;
  std::optional<Range> range_;
};

}  // namespace tenon::arrays
