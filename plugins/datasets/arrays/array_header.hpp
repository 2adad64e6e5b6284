// What comes before the elements in an npy or an IDX file.
#pragma once

#include <tenon/dtype.hpp>
#include <tenon/shape.hpp>

#include "byte_source.hpp"

namespace tenon::arrays {

enum class Container { unknown, npy, idx, zip };

/// How many of a file's first bytes tell what it is.
constexpr size_t magic_size = 4;
Container container_of(std::string_view magic);

struct ArrayHeader {
  Container container = Container::unknown;
  DType dtype = DType::unknown;
  Shape shape{};
  bool big_endian = false;
  bool fortran_order = false;
  uint64_t size = 0;  ///< of the header, in bytes
};

/// Leaves the source at the first element.
ArrayHeader read_header(ByteSource& source);

/// For row-major, little-endian elements of any type but bfloat16.
std::string npy_header(DType dtype, ShapeView shape);

}  // namespace tenon::arrays
