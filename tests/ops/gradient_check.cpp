// Holding gradients against finite differences. A gradient is checked along a random direction, so
// an error in any element shows, at the cost of two evaluations for each input.
#include <cmath>

#include "ops/harness.hpp"

namespace tenon::test {
namespace {

using Function = std::function<Tensor(In)>;

Tensor random_like(const Tensor& x, uint64_t seed) {
  return make_input(x.runtime(), {x.shape(), -1, 1}, DType::float64, seed);
}

/// One number that depends on every floating-point element. It is not linear, so that the
/// gradient which reaches an op depends on the inputs too.
Tensor mixed(In tensors, uint64_t seed) {
  Tensor total = Tensor::filled(runtime_on(), DType::float64, {}, 0);
  for (const Tensor& x : tensors) {
    if (x.dtype() == DType::float64)
      total = total + sum(random_like(x, seed++) * x * (x * 0.125 + 1));
  }
  return total;
}

void expect_slopes(const Function& function, In inputs, const std::vector<size_t>& places) {
  constexpr double step = 1e-6;
  const Tensors gradients = gradients_of(function, inputs, places);
  for (size_t index = 0; index < places.size(); ++index) {
    const Tensor& x = inputs[places[index]];
    ASSERT_EQ(to_string(gradients[index]), to_string(x)) << "input " << places[index];
    const Tensor direction = random_like(x, 300 + index);
    const auto moved_by = [&](double distance) {
      Tensors moved = inputs;
      moved[places[index]] = x + direction * distance;
      return function(moved).item();
    };
    const double ahead = moved_by(step);
    const double expected = (ahead - moved_by(-step)) / (2 * step);
    const double rounding = 1e-14 * std::abs(ahead) / step;
    EXPECT_NEAR(sum(gradients[index] * direction).item(), expected,
                1e-6 * std::max(1.0, std::abs(expected)) + rounding)
        << "input " << places[index];
  }
}

}  // namespace

void expect_gradients_match(const Case& test_case) {
  const std::vector<size_t> places = differentiable_inputs(test_case);
  if (places.empty()) return;
  const Tensors inputs = make_inputs(runtime_on(), test_case, DType::float64);
  const Function value = [&](In x) { return mixed(test_case.body(x), 100); };
  const Function slope = [&](In x) { return mixed(gradients_of(value, x, places), 200); };
  for (const auto& [order, function] : {std::pair("first", value), std::pair("second", slope)}) {
    SCOPED_TRACE(cat(test_case.name, ": the ", order, " derivative"));
    EXPECT_NO_THROW(expect_slopes(function, inputs, places));
  }
}

}  // namespace tenon::test
