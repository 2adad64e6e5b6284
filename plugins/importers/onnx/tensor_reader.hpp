// A tensor's elements, from wherever a model keeps them.
#pragma once

#include <tenon/tensor.hpp>

#include "model_file.hpp"

namespace tenon::onnx {

Tensor read_tensor(RuntimeRef runtime, const ModelFile& file, const TensorProto& proto);

}  // namespace tenon::onnx
