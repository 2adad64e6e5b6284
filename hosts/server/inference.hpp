// A worker's part of the Open Inference Protocol.
#pragma once

#include "runs.hpp"

namespace tenon::serving {

/// A ModelMetadataResponse with only its inputs and outputs.
std::string signature_of(const Graph& model);

/// From a ModelInferRequest to a ModelInferResponse.
std::string infer(const Run& run, std::string_view request);

}  // namespace tenon::serving
