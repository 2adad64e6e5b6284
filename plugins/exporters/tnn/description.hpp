// A model as the FlatBuffer of a .tnn file, and the tensors that follow it.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::tnn {

struct Description {
  std::string bytes;
  /// As they were when the model was described, and wherever they lie. Each starts at the next
  /// aligned offset.
  Tensors weights;
  uint64_t weight_bytes = 0;  ///< to the end of the last
};

/// Checksums take a pass over all weights, which a mere trial can do without.
enum class Checksums { off, on };

Description describe(const Graph& model, Checksums checksums);

}  // namespace tenon::tnn
