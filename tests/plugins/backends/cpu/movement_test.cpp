#include "every_machine.hpp"

namespace tenon::test {
namespace {

TEST(CpuCopies, TransposeInTiles) {
  for (const DType dtype : {DType::float32, DType::int64, DType::uint8}) {
    expect_results_agree({cat(dtype), {integers({70, 7, 131}, 0, 200, dtype)}, [](In x) {
                            return Tensors{reshape(permute(x[0], {2, 1, 0}), {-1}),
                                           reshape(permute(x[0], {1, 2, 0}), {-1})};
                          }});
  }
}

TEST(CpuCopies, RearrangeLargeOperands) {
  expect_results_agree({"rearranging", {{{9, 4200}}, {{30, 9}}}, [](In x) {
                          return Tensors{concat({x[0], transpose(x[1]), x[0]}, 1),
                                         pad(x[0], {1, 2}, {0, 3}, {1, 0}, 7),
                                         slice(x[0], {0, 1}, {8, 4199}, {9, 4200}, {-1, -1})};
                        }});
}

TEST(CpuIndexing, AddsRepeatedIndicesOnAnyThreads) {
  expect_results_agree({"embedding", {{{2, 50, 130}}, integers({3, 70}, -50, 49)}, [](In x) {
                          const Tensor rows = gather(x[0], x[1], 1);
                          return Tensors{rows, gather_backward(rows, x[1], 1, 50)};
                        }});
  expect_results_agree(
      {"elements", {{{20, 300}}, integers({90, 290}, -20, 19, DType::int32)}, [](In x) {
         const Tensor picked = gather_elements(x[0], x[1], 0);
         return Tensors{picked, scatter_elements(x[0], x[1], picked, 0, true)};
       }});
}

TEST(CpuReductions, FoldLongAxesInSeveralPasses) {
  for (const Shape& axes : {Shape{0}, Shape{0, 2}, Shape{1, 2}, Shape{0, 1, 2}}) {
    expect_results_agree({cat("axes ", axes), {{{261, 3, 133}}}, [=](In x) {
                            return Tensors{sum(x[0], axes), mean(x[0], axes, true),
                                           amax(transpose(x[0], 0, 2), axes)};
                          }});
  }
  expect_results_agree(
      {"wide", {{{9, 4500}}}, [](In x) {
         return Tensors{sum(x[0], {0}), amin(x[0], {1}), cumsum(x[0], 1, true), argmax(x[0], 0)};
       }});
}

TEST(CpuReductions, KeepALongSumAccurate) {
  const Case tenths{"tenths", {given({1 << 20}, {0.1})}, [](In x) { return mean(x[0]); }};
  for (const char* backend : cpu_variants) {
    EXPECT_NEAR(results_on(backend, tenths)[0].item(), 0.1, 1e-6) << backend;
  }
}

}  // namespace
}  // namespace tenon::test
