// Tensors written out in a test, in the runtime that computes on `reference`.
#pragma once

#include "ops/harness.hpp"

namespace tenon::test {

inline Tensor tensor(const Shape& shape, const std::vector<double>& values,
                     DType dtype = DType::float32) {
  return Tensor::from(runtime_on(), shape, values, dtype);
}
inline Tensor list(const std::vector<double>& values, DType dtype = DType::float32) {
  return tensor({std::ssize(values)}, values, dtype);
}
inline Tensor number(double value, DType dtype = DType::float32) {
  return tensor({}, {value}, dtype);
}
/// Where the values do not matter.
inline Tensor some(const Shape& shape, DType dtype = DType::float32) {
  return make_input(runtime_on(), {shape}, dtype, 0);
}

/// Of this shape, and in its own type close to these values.
inline testing::AssertionResult holds(const Tensor& actual, const Shape& shape,
                                      const std::vector<double>& values) {
  return are_close({actual.to_host()}, {tensor(shape, values, actual.dtype())});
}
inline testing::AssertionResult holds(const Tensor& actual, const std::vector<double>& values) {
  return holds(actual, {std::ssize(values)}, values);
}

/// The graph's ops in order, as in "permute matmul".
inline std::string ops_of(const Graph& graph) {
  std::vector<std::string_view> ops;
  for (NodeId id = 0; id < graph.node_count(); ++id) ops.push_back(graph.node(id).op());
  return join(ops, " ");
}

}  // namespace tenon::test
