// Checking tensors against the inputs that a model declares.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

struct NamedTensor {
  const char* name;  ///< "" for the model's only input
  Tensor tensor;
};

/// For each of the model's inputs, its place in `offered`. `source` names the tensors' origin.
std::vector<size_t> match_inputs(const Graph& model, std::span<const NamedTensor> offered,
                                 std::string_view source);

}  // namespace tenon::core
