#include <cmath>

#include "every_machine.hpp"

namespace tenon::test {
namespace {

TEST(CpuElementwise, ChainsGiveWhatTheirOpsGiveOneByOne) {
  const Case cases[] = {
      {"a tree",
       {{{7, 37}}, {{37}}, {{7, 1}}},
       [](In x) { return tanh(x[0] * x[1]) + x[0] * x[2]; }},
      {"an operand that is read first and last",
       {{{5, 300}}},
       [](In x) {
         const Tensor first = softmax(x[0]);
         const Tensor middle = exp(first);
         return Tensors{middle, middle * 2 - first};
       }},
      {"through bool and integers",
       {{{9, 21}}, integers({21}, -3, 3, DType::int32)},
       [](In x) {
         const Tensor counts = cast(x[0] * 4, DType::int32) + x[1];
         return where(logical_and(less(x[1], counts), greater(x[0], scalar_like(x[0], 1))), x[0],
                      cast(counts, DType::float32));
       }},
      {"longer than a group",
       {{{33}}},
       [](In x) {
         Tensor y = x[0];
         for (int step = 1; step < 40; ++step) y = y * 0.9 + 0.01 * step;
         return y;
       }},
      {"a result that is read in between",
       {{{6, 6}}},
       [](In x) {
         const Tensor y = relu(x[0]);
         return y + sum(y, {0});
       }},
  };
  for (const Case& each : cases) expect_backends_agree(each);
}

TEST(CpuElementwise, KeepsTheBlockedLayoutOfConvolutions) {
  for (const int64_t channels : {5, 32}) {
    expect_backends_agree(
        {cat(channels, " channels"),
         {{{2, 3, 9, 9}},
          {{channels, 3, 3, 3}, -0.3, 0.3},
          {{2, channels, 1, 1}},
          {{2, 1, 9, 9}},
          {{channels, 1, 1}},
          {{4, channels, 1, 1}}},
         [](In x) {
           const Tensor y = conv(x[0], x[1], {}, Window::uniform(2, 3, 1, 1));
           // 0 / 0 in the padding must not reach the next convolution.
           const Tensor gated = sigmoid(y) * x[2] + x[3] / (y * y + abs(x[2]) + 1);
           return Tensors{conv(gated, x[5], {}, Window::uniform(2, 1)), y * x[4], less(y, x[3])};
         },
         {DType::float32},
         4});
  }
}

TEST(CpuElementwise, CutsLargeOperandsIntoTiles) {
  expect_results_agree({"long rows", {{{3, 11, 2100}}, {{11, 1}}, {{2100}}}, [](In x) {
                          return gelu(x[0] * x[1] + x[2]);
                        }});
  expect_results_agree({"short rows", {{{3, 4001, 5}}, {{3, 1, 5}}, {{4001, 1}}}, [](In x) {
                          return x[0] * x[1] - x[2];
                        }});
  expect_results_agree(
      {"crossed", {{{260, 270}}, {{270, 260}}}, [](In x) { return x[0] + transpose(x[1]); }});
}

struct Function {
  Body op;
  double (*exact)(double);
  double ulps;
};

// Every magnitude with both signs, and the edges of exp's range.
std::vector<double> sweep() {
  std::vector<double> points{0, inf, -inf, std::nan(""), 88.72, 88.73, -87.3, 3e38};
  for (double size = 1e-30; size<1e30; size *= size> 0.01 && size < 100 ? 1.003 : 1.7) {
    points.insert(points.end(), {size, -size});
  }
  return points;
}

void expect_accuracy(const std::string& backend, const std::string& name,
                     const Function& function) {
  const std::vector<double> points = sweep();
  const Case test_case{name, {given({std::ssize(points)}, points)}, function.op};
  const auto found = results_on(backend, test_case)[0].values<float>();
  for (size_t index = 0; index < points.size(); ++index) {
    const auto wanted = static_cast<float>(function.exact(static_cast<float>(points[index])));
    const double allowed = function.ulps * 0x1p-23 * std::abs(wanted) + 0x1p-125;
    ASSERT_TRUE(std::isfinite(wanted) ? std::abs(found[index] - wanted) <= allowed
                : std::isnan(wanted)  ? std::isnan(found[index])
                                      : found[index] == wanted)
        << name << " of " << points[index] << " on " << backend << " is " << found[index]
        << ", not " << wanted;
  }
}

TEST(CpuElementwise, FunctionsAreAccurateOverTheirWholeRange) {
  const std::pair<const char*, Function> functions[] = {
      {"exp", {[](In x) { return exp(x[0]); }, std::exp, 2}},
      {"log", {[](In x) { return log(x[0]); }, std::log, 2}},
      {"log1p", {[](In x) { return log1p(x[0]); }, std::log1p, 3}},
      {"tanh", {[](In x) { return tanh(x[0]); }, std::tanh, 2}},
      {"erf", {[](In x) { return erf(x[0]); }, std::erf, 2}},
      {"floor", {[](In x) { return floor(x[0]); }, std::floor, 0}},
      {"round", {[](In x) { return round(x[0]); }, std::nearbyint, 0}},
      {"sigmoid",
       {[](In x) { return sigmoid(x[0]); }, [](double x) { return 1 / (1 + std::exp(-x)); }, 3}},
  };
  for (const char* backend : cpu_variants) {
    for (const auto& [name, function] : functions) expect_accuracy(backend, name, function);
  }
}

TEST(CpuBackend, FlushesDenormalsOnlyInsideItsKernels) {
  const Case square{"square", {given({1}, {1e-20})}, [](In x) { return x[0] * x[0]; }};
  EXPECT_EQ(results_on("cpu", square)[0].item(), 0);
  const volatile float tiny = 1e-20F;
  EXPECT_GT(tiny * tiny, 0);
}

}  // namespace
}  // namespace tenon::test
