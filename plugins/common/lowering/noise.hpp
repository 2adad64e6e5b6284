// Random numbers. As with dropout, they follow from the run's seed, and not from a node's.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// float32 in [0, 1).
Tensor uniform_noise(RuntimeRef runtime, const Shape& shape);
/// float32, of mean 0 and deviation 1.
Tensor normal_noise(RuntimeRef runtime, const Shape& shape);

}  // namespace tenon::lowering
