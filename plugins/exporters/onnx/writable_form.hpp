// Lowering the ops that have no ONNX form: another format's, and standard ops that ONNX lacks.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::onnx {

/// The model itself, if nothing needs lowering. `sizes`, as in "224/224", are the extents for the
/// inputs' open axes other than the first.
Graph writable_form(const Graph& model, const std::string& sizes);

}  // namespace tenon::onnx
