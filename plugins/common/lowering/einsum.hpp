// Sums of products in Einstein's notation.
#pragma once

#include <tenon/ops.hpp>

namespace tenon::lowering {

/// As NumPy's: "..." stands for axes that broadcast, a label repeated in an operand takes the
/// diagonal, and without "->" the result has the labels that occur once, in alphabetical order.
/// Operands are combined from left to right, each pair by one matmul.
Tensor einsum(std::string_view equation, std::span<const Tensor> operands);

}  // namespace tenon::lowering
