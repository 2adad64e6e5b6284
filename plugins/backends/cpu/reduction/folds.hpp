// The inner loops of reductions.
#pragma once

#include <string_view>
#include <tenon/dtype.hpp>

#include "machine.hpp"

namespace tenon::cpu {

/// to[column] = all of from[row * stride + column] combined, or for no rows the op's identity.
using Fold = void (*)(const void* from, int64_t stride, int64_t rows, int64_t columns, void* to);

/// For sum, prod, amax or amin, on float32 or an integer type, and the last two on bool; or null.
Fold find_fold(Isa isa, std::string_view op, DType dtype);

}  // namespace tenon::cpu
