// Ops in which each element of the result stands alone.
#pragma once

#include "operands.hpp"

namespace tenon::cuda {

enum class Op : uint8_t {
  // On any type.
  copy,
  neg,
  abs,
  sign,
  add,
  sub,
  mul,
  div,
  fmod,
  pow,
  maximum,
  minimum,
  equal,
  less,
  less_equal,
  is_nan,
  is_zero,
  is_not_zero,
  logical_and,
  logical_or,
  where,
  // On floating-point types.
  exp,
  log,
  log1p,
  sqrt,
  sin,
  cos,
  tanh,
  erf,
  atan2,
  floor,
  round,
  // On integers.
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  shift_left,
  shift_right,
  // In chains alone.
  relu,
  relu_backward,
  clamp,
  clamp_backward,
  sigmoid,
  gelu,
  gelu_backward,
  tanh_gelu,
  tanh_gelu_backward
};

struct Source {
  const void* data = nullptr;
  Walk walk;
  Type type = Type::float32;
};

/// One op, on operands of any type, into a row-major result.
struct Map {
  Op op;
  Type computed;  ///< that of the operands, but for a condition
  int input_count;
  Source inputs[3];
  void* output;
  Type output_type;
  int64_t count;
};

/// A short program over float32 and bool, which each thread runs for four elements. All inputs are
/// read before any output is written, so an output may take an input's place.
struct Chain {
  static constexpr int most_registers = 8;
  static constexpr int most_steps = 32;

  struct Step {
    Op op;
    uint8_t result;
    uint8_t operands[3];
    float low, high;  ///< a clamp's
  };
  struct Output {
    void* data;
    Type type;
    uint8_t source;
  };

  int input_count = 0;
  int step_count = 0;
  int output_count = 0;
  Source inputs[most_registers];  ///< each into the register of its number
  Step steps[most_steps] = {};
  Output outputs[most_registers] = {};  ///< row-major
  int64_t count = 0;
};

struct RandomUniform {
  const int64_t* state;
  float* output;
  int64_t count;
};

cudaError_t enqueue(const Map& map, cudaStream_t stream);
cudaError_t enqueue(const Chain& chain, cudaStream_t stream);
cudaError_t enqueue(const RandomUniform& random, cudaStream_t stream);

}  // namespace tenon::cuda
