#include "every_machine.hpp"

namespace tenon::test {
namespace {

Case product(Shape batch, int64_t rows, int64_t columns, int64_t depth, bool flip_a, bool flip_b) {
  Shape a = batch;
  Shape b = std::move(batch);
  a.insert(a.end(), {flip_a ? depth : rows, flip_a ? rows : depth});
  b.insert(b.end(), {flip_b ? columns : depth, flip_b ? depth : columns});
  return {cat(a, flip_a ? "T" : "", " x ", b, flip_b ? "T" : ""), {{a}, {b}}, [=](In x) {
            return matmul(x[0], x[1], flip_a, flip_b);
          }};
}

TEST(CpuMatmul, HasATileForEveryEdge) {
  for (int64_t rows = 1; rows <= 8; ++rows) {
    for (const int64_t columns : {4, 16, 24, 47, 64}) {
      expect_results_agree(product({}, rows, columns, 5, false, false));
    }
  }
}

TEST(CpuMatmul, CutsLargeProductsIntoPartsAndBlocks) {
  for (const bool flip_a : {false, true}) {
    for (const bool flip_b : {false, true}) {
      expect_results_agree(product({}, 55, 139, 401, flip_a, flip_b));
      expect_results_agree(product({3}, 26, 70, 90, flip_a, flip_b));
    }
  }
  expect_results_agree(product({}, 512, 19, 390, true, false));
  expect_results_agree(product({}, 1, 528, 400, false, false));
}

TEST(CpuMatmul, PacksWeightsThatNeverChange) {
  for (const bool flip : {false, true}) {
    const Shape shape = flip ? Shape{150, 390} : Shape{390, 150};
    expect_results_agree({"constant", {{{2, 9, 390}}}, [=](In x) {
                            const Tensor weights =
                                make_input(x[0].runtime(), {shape}, DType::float32, 7);
                            return matmul(x[0], weights, false, flip);
                          }});
  }
}

TEST(CpuMatmul, RunsWhatFollowsOnEachPiece) {
  const std::vector<Input> inputs{{{2, 7, 9}}, {{9, 21}}, {{21}}, {{2, 7, 21}}};
  const Case cases[] = {
      {"bias and residual", inputs, [](In x) { return matmul(x[0], x[1]) + x[2] + x[3]; }},
      {"an activation after a reshape", inputs,
       [](In x) {
         return gelu(reshape(matmul(x[0], x[1]) + x[2], {14, 21}));
       }},
      {"the product is read first and last", inputs,
       [](In x) {
         const Tensor y = matmul(x[0], x[1]);
         const Tensor gate = sigmoid(y * 0.5);
         return Tensors{gate, y * gate};
       }},
      {"the product is a result too", inputs,
       [](In x) {
         const Tensor y = matmul(x[0], x[1]);
         return Tensors{y, relu(y + x[2] * x[3])};
       }},
      {"the product twice", inputs,
       [](In x) {
         const Tensor y = matmul(x[0], x[1]);
         return y + y;
       }},
      {"a factor is the residual",
       {{{9, 9}}, {{9, 9}}},
       [](In x) { return matmul(x[0], x[1], true) + x[0] - x[1]; }},
      {"one operand for both factors", {{{5, 9}}}, [](In x) { return matmul(x[0], x[0], true); }},
      {"no depth",
       {{{3, 0}}, {{0, 5}}, {{5}}},
       [](In x) { return exp(matmul(x[0], x[1]) + x[2]); }},
  };
  for (const Case& each : cases) expect_backends_agree(each);

  expect_results_agree({"several blocks deep",
                        {{{31, 400}}, {{400, 140}}, {{140}}, {{31, 140}}},
                        [](In x) { return relu(matmul(x[0], x[1]) + x[2]) * x[3]; }});
}

}  // namespace
}  // namespace tenon::test
