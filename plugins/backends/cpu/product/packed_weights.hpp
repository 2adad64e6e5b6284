// The layout of a right operand that never changes: one matrix, packed as the product reads it.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"

namespace tenon::cpu {

/// For a tensor whose leading axes are 1, to be multiplied as it is or transposed.
Layout packed_layout(Isa isa, ShapeView shape, bool transposed);

/// From or to such a layout.
std::unique_ptr<Kernel> make_packing_kernel(const Machine& machine, const Conversion& conversion);

}  // namespace tenon::cpu
