// Gradients of a whole model against finite differences, in the model's own types.
#pragma once

#include <gtest/gtest.h>

#include <tenon/graph.hpp>

namespace tenon::test {

/// For each of the inputs at `places`, compares the slope of a random weighting of the outputs
/// along one random direction. The inputs are first moved a little, off any kinks and ties.
testing::AssertionResult has_right_gradients(const Graph& model, Tensors inputs,
                                             const std::vector<size_t>& places);

}  // namespace tenon::test
