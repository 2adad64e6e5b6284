// Elements of any type, and the ways to walk over them.
//
// Kernels compute in one of three wide types: double, int64_t or uint64_t. Rounding or wrapping the
// result to the element type gives what that type's own arithmetic would, or better.
#pragma once

#include <cstddef>
#include <iterator>
#include <tenon/dtype.hpp>
#include <tenon/shape.hpp>

namespace tenon::reference {

/// Calls `visit` with a zero of the wide type that holds every value of `dtype`.
template <class Visit>
void visit_wide(DType dtype, Visit&& visit) {
  if (is_floating(dtype)) return visit(double{});
  if (dtype == DType::uint64) return visit(uint64_t{});
  return visit(int64_t{});
}

/// Row-major elements in host memory. An offset counts elements.
struct Array {
  DType dtype = DType::unknown;
  Shape shape{};
  std::byte* data = nullptr;

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return element_count(shape); }
  Shape strides() const { return row_major_strides(shape); }
  /// The product of the extents from axis `first` up to, but without, axis `last`.
  int64_t size(int64_t first, int64_t last) const;

  /// Both convert as the op `cast` does.
  template <class Wide>
  Wide get(int64_t offset) const;
  template <class Wide>
  void set(int64_t offset, Wide value) const;

  /// The type's least value and its greatest: for floating-point types, the infinities.
  void set_least(int64_t offset) const {
    set(offset, dtype == DType::boolean ? 0 : -std::numeric_limits<double>::infinity());
  }
  void set_greatest(int64_t offset) const { set(offset, std::numeric_limits<double>::infinity()); }

  /// Takes the bits of an element of the same type.
  void copy(int64_t offset, const Array& from, int64_t from_offset) const;
};

/// Every index of a shape, in row-major order: for (const Shape& index : Indices(shape)).
class Indices {
 public:
  class Iterator {
   public:
    explicit Iterator(Indices& indices) : indices_(&indices) {}
    const Shape& operator*() const { return indices_->index_; }
    void operator++() { indices_->advance(); }
    bool operator==(std::default_sentinel_t /*end*/) const { return indices_->left_ == 0; }

   private:
    Indices* indices_;
  };

  explicit Indices(Shape shape) : shape_(std::move(shape)) {}
  Iterator begin();
  static std::default_sentinel_t end() { return {}; }

 private:
  void advance();

  Shape shape_;
  Shape index_;
  int64_t left_ = 0;
};

inline int64_t offset_of(const Shape& index, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

/// Copies every element of `shape`. Each side starts at its offset and moves by its strides, which
/// may be negative.
void copy_strided(const Shape& shape, const Array& to, int64_t to_offset, const Shape& to_strides,
                  const Array& from, int64_t from_offset, const Shape& from_strides);

}  // namespace tenon::reference
