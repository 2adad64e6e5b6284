// Types, shapes and constants.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::tensorflow {

class ShapeProto;
class TensorProto;

/// -1 for an extent that is open.
Shape extents_of(const ShapeProto& shape);
/// `shape` may be null.
ValueType declared_type(int64_t code, const ShapeProto* shape);

/// Fails unless `found` is the size of such a tensor.
void expect_bytes(DType dtype, const Shape& shape, uint64_t found);
/// Maps the elements, which are checked to be of their type.
Tensor map_tensor(RuntimeRef runtime, const std::string& path, uint64_t offset, DType dtype,
                  const Shape& shape);

class TensorReader {
 public:
  /// `path` is the file that the tensors come from; empty for a model in memory.
  TensorReader(RuntimeRef runtime, std::string path) : runtime_(runtime), path_(std::move(path)) {}
  Tensor read(const TensorProto& proto);

 private:
  template <class Field>
  Tensor read_field(const Field& field, DType dtype, const Shape& shape);

  RuntimeRef runtime_;
  std::string path_;
  int64_t repeated_bytes_ = 0;
};

}  // namespace tenon::tensorflow
