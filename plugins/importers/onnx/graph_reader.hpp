// From a parsed model to a graph of ONNX's own ops.
#pragma once

#include <tenon/graph.hpp>

#include "model_file.hpp"

namespace tenon::onnx {

/// `trusts_specification` settles the uses of disputes.hpp, whoever wrote the model.
Graph read_graph(RuntimeRef runtime, const ModelFile& file, bool trusts_specification);

}  // namespace tenon::onnx
