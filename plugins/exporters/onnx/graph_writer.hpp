// From a graph, of ONNX's ops or of standard ones, to an ONNX model in inference mode.
#pragma once

#include "model_draft.hpp"

namespace tenon::onnx {

/// Names all that it cannot write in one TN_UNSUPPORTED error.
ModelDraft write_graph(const Graph& graph);

}  // namespace tenon::onnx
