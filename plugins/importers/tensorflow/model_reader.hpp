// A model's graph, with its inputs and outputs.
#pragma once

#include <tenon/graph.hpp>

#include "model_file.hpp"

namespace tenon::tensorflow {

/// `options` are the importer's.
Graph read_model(RuntimeRef runtime, const ModelFile& file, const Dict& options);

}  // namespace tenon::tensorflow
