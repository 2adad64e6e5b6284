// Keras, and tf.nn.batch_normalization, write batch norm as arithmetic:
//   factor = rsqrt(variance + epsilon) * scale;  y = x * factor + (offset - mean * factor).
// Unless the axis is given as -1, each vector is reshaped first, as to [1, 1, 1, channels].
// Left so, the running statistics would be trained like weights.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::tensorflow {

/// If `sum`, which is about to be added to the graph, is that y, makes it one batch norm.
void recognise_batch_norm(const Graph& graph, NodeSpec& sum);

}  // namespace tenon::tensorflow
