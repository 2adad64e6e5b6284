// A model's local functions.
#pragma once

#include "model_file.hpp"

namespace tenon::onnx {

/// Replaces each call, in subgraphs and functions too, by the function's nodes. `ranges` follows
/// the tensors that are passed as attributes.
void inline_functions(ModelProto& model, RawRanges& ranges);

}  // namespace tenon::onnx
