#include "noise.hpp"

#include <numbers>

namespace tenon::lowering {

Tensor uniform_noise(RuntimeRef runtime, const Shape& shape) {
  Tensor state;
  check(tn_random_next(runtime.get(), state.out()));
  return random_uniform(state, shape);
}

// Box and Muller's transform.
Tensor normal_noise(RuntimeRef runtime, const Shape& shape) {
  const Tensor radius = sqrt(log1p(-uniform_noise(runtime, shape)) * -2);
  return radius * cos(uniform_noise(runtime, shape) * (2 * std::numbers::pi));
}

}  // namespace tenon::lowering
