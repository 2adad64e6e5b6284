// From a parsed model to a graph of ONNX's own ops.
#pragma once

#include <tenon/graph.hpp>

#include "model_file.hpp"

namespace tenon::onnx {

Graph read_graph(RuntimeRef runtime, const ModelFile& file);

}  // namespace tenon::onnx
