// How a value's elements lie in memory: tn_layout, owning its strides.
#pragma once

#include <tenon/dtype.hpp>
#include <tenon/handle.hpp>
#include <tenon/shape.hpp>

namespace tenon {

struct Layout {
  uint64_t tag = 0;
  Shape strides{};  ///< empty with a tag
  uint64_t bytes = 0;

  static Layout strided(DType dtype, ShapeView shape, Shape strides) {
    const auto bytes = static_cast<uint64_t>(strided_span(shape, strides) * size_of(dtype));
    return {0, std::move(strides), bytes};
  }
  static Layout row_major(DType dtype, ShapeView shape) {
    return strided(dtype, shape, row_major_strides(shape));
  }
  static Layout from_c(const tn_layout& layout, size_t rank) {
    return {layout.tag, layout.tag ? Shape() : to_shape({layout.strides, rank}), layout.bytes};
  }
  /// Points into this object.
  tn_layout to_c() const { return {sizeof(tn_layout), tag, tag ? nullptr : strides.data(), bytes}; }

  bool is_row_major(ShapeView shape) const { return !tag && tenon::is_row_major(shape, strides); }
  /// Whether a value of this shape lies the same way in both.
  bool matches(const Layout& other, ShapeView shape) const {
    return tag == other.tag && (tag || same_strides(shape, strides, other.strides));
  }
};

}  // namespace tenon
