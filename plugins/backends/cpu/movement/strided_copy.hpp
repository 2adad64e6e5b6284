// Copying elements of any type from one set of strides to another.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"
#include "strides.hpp"

namespace tenon::cpu {

/// A rectangle of elements. The strides count elements, and may be 0 or negative.
template <class Byte>
struct Rectangle {
  Byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

void copy_rectangle(Isa isa, int64_t element_bytes, Rectangle<const std::byte> from,
                    Rectangle<std::byte> to, int64_t rows, int64_t columns);

class StridedCopy {
 public:
  /// The strides of `from` may be 0 or negative.
  StridedCopy(const Machine& machine, DType dtype, ShapeView shape, const Shape& from,
              const Shape& to);

  void run(const std::byte* from, std::byte* to) const;

 private:
  Isa isa_;
  int64_t element_bytes_;
  Tiling tiling_;
  int workers_;
};

/// Between two sets of strides.
std::unique_ptr<Kernel> make_copy_kernel(const Machine& machine, const Conversion& conversion);

}  // namespace tenon::cpu
