// Cases that are large enough for threads, on machines other than this one.
#pragma once

#include "ops/harness.hpp"

namespace tenon::test {

/// Holds cpu against reference in float32, at each vector width and with 1 to 7 threads. With
/// `gradients`, also those of a weighted sum of the first result.
void expect_every_machine_agrees(const Case& test_case, bool gradients = true);

inline void expect_results_agree(const Case& test_case) {
  expect_every_machine_agrees(test_case, false);
}

inline constexpr const char* cpu_variants[] = {"cpu", "cpu:max_isa=avx2", "cpu:max_isa=baseline"};

/// In float32.
inline Tensors results_on(const std::string& backend, const Case& test_case) {
  const Tensors inputs = make_inputs(runtime_on(backend), test_case, DType::float32);
  return run(Session(trace(test_case.body, inputs)), inputs);
}

/// A 1x1 max pool: the same elements, channel-blocked.
inline Tensor in_blocks(const Tensor& x) { return max_pool(x, Window::uniform(x.rank() - 2, 1)); }

}  // namespace tenon::test
