// Noticing that an exporter folded batch norm into the convolutions before it.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::onnx {

/// If so, adds to the metadata a warning that the trainer will give.
void note_folded_norms(const Graph& graph);

}  // namespace tenon::onnx
