// Cases that are large enough for threads, on machines other than this one.
#pragma once

#include "ops/harness.hpp"

namespace tenon::test {

/// Holds cpu against reference in float32, at each vector width and with 1, 2 and 7 threads. With
/// `gradients`, also those of a weighted sum of the first result.
void expect_every_machine_agrees(const Case& test_case, bool gradients = true);

/// A 1x1 max pool: the same elements, channel-blocked.
inline Tensor in_blocks(const Tensor& x) { return max_pool(x, Window::uniform(x.rank() - 2, 1)); }

}  // namespace tenon::test
