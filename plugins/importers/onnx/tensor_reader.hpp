// A tensor's elements, from wherever a model keeps them.
#pragma once

#include <tenon/tensor.hpp>

#include "model_file.hpp"

namespace tenon::onnx {

Tensor read_tensor(RuntimeRef runtime, const ModelFile& file, const TensorProto& proto);

/// Whether it holds integers of 4 or 2 bits.
bool is_packed(const TensorProto& proto);
/// Those as int8 or uint8.
Tensor read_unpacked(RuntimeRef runtime, const ModelFile& file, const TensorProto& proto);

}  // namespace tenon::onnx
