// The loops that an elementwise program is made of: one op each, over adjacent elements.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <tenon/dtype.hpp>

#include "machine.hpp"

namespace tenon::cpu {

struct StepOperands {
  void* result;  ///< may be an input of its own type
  std::array<const void*, 3> inputs;
  int64_t count;
  float min;  ///< of clamp
  float max;
};

using StepFunction = void (*)(const StepOperands& operands);

struct NamedStep {
  std::string_view op;
  StepFunction function;
};

// Each of these gives null for what it lacks.

StepFunction find_in(std::span<const NamedStep> steps, std::string_view op);

/// From float32 to float32. An approximate op has "approximate_" before its name.
StepFunction float_step(Isa isa, std::string_view op);

/// What has no vector code of its own, on operands that are float32, int64 or bool.
StepFunction plain_step(DType operands, std::string_view op);

StepFunction where_step(DType dtype);

/// Any type to and from float32, and bool or an integer to and from int64; or a copy.
StepFunction cast_step(DType from, DType to);

}  // namespace tenon::cpu
