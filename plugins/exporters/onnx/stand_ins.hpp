// Primitives that ONNX lacks, spelled out in the standard ops that it has.
#pragma once

#include <tenon/builder.hpp>

namespace tenon::onnx {

/// The call's results; none if it has no stand-in.
Tensors stand_in(const Call& call);

}  // namespace tenon::onnx
