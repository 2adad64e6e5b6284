// Lowering the ops that have no ONNX form: another format's, and standard ops that ONNX lacks.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::onnx {

/// For the inputs' open axes, which lowering must fix.
struct OpenExtents {
  int64_t rows;       ///< of the first axis, should it not stay open
  std::string sizes;  ///< of the others, as in "224/224"
};

/// The model itself, if nothing needs lowering.
Graph writable_form(const Graph& model, const OpenExtents& extents);

}  // namespace tenon::onnx
