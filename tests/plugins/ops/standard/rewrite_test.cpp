#include <gmock/gmock.h>

#include "ops/literals.hpp"

namespace tenon::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The ops that are left after specialising. The values must be those of the ops as written.
std::string simplified(const std::vector<Input>& inputs, const Body& body,
                       DType dtype = DType::float32) {
  const Tensors data = make_inputs(runtime_on(), {"", inputs, body}, dtype);
  const Graph graph = trace(body, data).specialize(data);
  EXPECT_TRUE(are_close(graph.replay(data), body(data))) << ops_of(graph);
  return ops_of(graph);
}

std::string simplified(const Shape& shape, const std::function<Tensor(const Tensor&)>& function,
                       DType dtype = DType::float32) {
  return simplified(
      {Input{shape}}, [&](In x) { return function(x[0]); }, dtype);
}

using X = const Tensor&;

TEST(Rewrites, DropViewsThatChangeNothing) {
  EXPECT_EQ(simplified({2, 3}, [](X x) { return reshape(x, {-1, 3}); }), "");
  EXPECT_EQ(simplified({2, 3}, [](X x) { return permute(x, {0, -1}); }), "");
  EXPECT_EQ(simplified({2, 3}, [](X x) { return broadcast(x, {2, 3}); }), "");
  EXPECT_EQ(simplified({2, 3}, [](X x) { return narrow(x, 1, 0, 3); }), "");
  EXPECT_EQ(simplified({2, 3}, [](X x) { return concat({x}, 0); }), "");
  EXPECT_EQ(simplified({2}, [](X x) { return pad(x, {0}, {0}, {0}); }), "");
  EXPECT_EQ(simplified({3, 3}, [](X x) { return transpose(x); }), "permute");
  EXPECT_EQ(simplified({3}, [](X x) { return slice(x, {0}, {2}, {3}, {-1}); }), "slice");
}

TEST(Rewrites, TakeTheGradientOfAnActivationAfterBatchNormFromTheNormsInput) {
  const std::vector<Input> inputs{{{4, 3, 5}}, {{3}}, {{3}}, {{4, 3, 5}}};
  const auto norm = [](In x) { return batch_norm_training(x[0], x[1], x[2], 1e-5)[0]; };
  EXPECT_EQ(simplified(inputs, [&](In x) { return relu_backward(x[3], relu(norm(x))); }),
            "batch_norm_training batch_norm_inference relu_backward");
  EXPECT_THAT(
      simplified(inputs, [&](In x) { return clamp_backward(x[3], clamp(norm(x), 0, 1), 0, 1); }),
      HasSubstr("inference"));
  EXPECT_THAT(
      simplified(inputs, [&](In x) { return clamp_backward(x[3], clamp(norm(x), 0, 1), -1, 2); }),
      Not(HasSubstr("inference")));
  EXPECT_THAT(simplified(inputs, [&](In x) { return relu_backward(x[3], relu(norm(x) + x[0])); }),
              Not(HasSubstr("inference")));
}

TEST(Rewrites, JoinChainsOfViews) {
  EXPECT_EQ(simplified({2, 6},
                       [](X x) {
                         return reshape(reshape(x, {2, 3}, 1), {4, 3});
                       }),
            "reshape");
  EXPECT_EQ(simplified({2, 3, 4},
                       [](X x) {
                         return permute(permute(x, {1, 2, 0}), {0, 2, 1});
                       }),
            "permute");
  EXPECT_EQ(simplified({2, 3}, [](X x) { return transpose(transpose(x)); }), "");
  EXPECT_EQ(simplified({3},
                       [](X x) {
                         return broadcast(broadcast(x, {1, 3}), {2, 2, 3});
                       }),
            "broadcast");
  EXPECT_EQ(
      simplified({4, 20},
                 [](X x) {
                   return slice(slice(x, {1}, {18}, {9}, {-2}), {0, 1}, {1, 2}, {2, 3}, {2, 3});
                 }),
      "slice");
}

TEST(Rewrites, TransposeABatchWithoutMergingItsAxes) {
  const auto by_way_of_rank_3 = [](const Shape& shape) {
    return [=](X x) { return reshape(transpose(reshape(x, {6, 4, 5})), shape); };
  };
  EXPECT_EQ(simplified({2, 3, 4, 5}, by_way_of_rank_3({2, 3, 5, 4})), "permute");
  EXPECT_EQ(simplified({2, 3, 4, 5}, by_way_of_rank_3({2, 3, 4, 5})), "reshape permute reshape");
}

TEST(Rewrites, DropReshapesThatUndoEachOtherAroundAnActivation) {
  const auto back_to = [](const Shape& shape) {
    return [=](X x) { return reshape(gelu(reshape(x, {2, 3, 4}), true), shape); };
  };
  EXPECT_EQ(simplified({6, 4}, back_to({6, 4})), "gelu");
  EXPECT_EQ(simplified({6, 4}, back_to({4, 6})), "reshape gelu reshape");
}

TEST(Rewrites, JoinCastsOnlyIfTheFirstLosesNothing) {
  const auto casts = [](DType from, DType via, DType to) {
    return simplified(
        {{{32}, -1000, 1000}}, [=](In x) { return cast(cast(x[0], via), to); }, from);
  };
  EXPECT_EQ(casts(DType::float32, DType::float64, DType::float32), "");
  EXPECT_EQ(casts(DType::boolean, DType::int64, DType::float32), "cast");
  EXPECT_EQ(casts(DType::int32, DType::int64, DType::int8), "cast");
  EXPECT_EQ(casts(DType::float32, DType::float16, DType::float32), "cast cast");
  EXPECT_EQ(casts(DType::float32, DType::int64, DType::float32), "cast cast");
  EXPECT_EQ(casts(DType::int32, DType::uint64, DType::float64), "cast cast");
  EXPECT_EQ(casts(DType::int32, DType::float64, DType::int8), "cast cast");
}

TEST(Rewrites, DropIdentities) {
  EXPECT_EQ(simplified({3}, [](X x) { return (1 * (0 + x) * 1 + 0 - 0) / 1; }), "");
  EXPECT_EQ(simplified({300, 300}, [](X x) { return x * full_like(x, 1); }), "");
  EXPECT_EQ(simplified({3}, [](X x) { return x + tensor({2, 1}, {0, 0}); }), "broadcast");
  EXPECT_EQ(simplified({3}, [](X x) { return 1 / (0 - x); }), "sub div");
  EXPECT_EQ(simplified({3}, [](X x) { return x * list({1, 1, 2}); }), "mul");
  EXPECT_EQ(simplified({1}, [](X x) { return x * Tensor::variable("gain", list({1})); }), "mul");
}

TEST(Rewrites, MultiplyOutSmallPowers) {
  const auto power = [](double exponent, DType dtype = DType::float32) {
    return simplified(
        {9}, [=](X x) { return pow(x, scalar_like(x, exponent)); }, dtype);
  };
  EXPECT_EQ(power(1), "");
  EXPECT_EQ(power(2), "mul");
  EXPECT_EQ(power(3), "mul mul");
  EXPECT_EQ(power(4, DType::int32), "mul mul");
  EXPECT_EQ(power(-1), "div");
  EXPECT_EQ(power(-2, DType::int32), "div mul");
  EXPECT_EQ(power(0), "pow");
  EXPECT_EQ(power(2.5), "pow");
}

TEST(Rewrites, TurnConstantBoundsIntoClamps) {
  const auto between = [](double low, double high) {
    return [=](X x) { return minimum(number(high), maximum(x, number(low))); };
  };
  EXPECT_EQ(simplified({9}, between(0, inf)), "relu");
  EXPECT_EQ(simplified({9}, between(0, 1)), "clamp");
  EXPECT_EQ(simplified({9}, between(-1, 1)), "clamp");
  EXPECT_EQ(simplified({9}, between(1, -1)), "clamp clamp");
  EXPECT_EQ(simplified({9}, [](X x) { return maximum(x, number(nan)); }), "maximum");

  auto mode = sized<tn_mode>();
  mode.training = 1;
  const ModeScope training(runtime_on(), mode);
  EXPECT_EQ(simplified({9}, between(0, 1)), "maximum minimum");
}

TEST(Rewrites, FoldTransposesIntoProducts) {
  EXPECT_EQ(simplified({2, 3, 4}, [](X x) { return matmul(transpose(x), x); }), "matmul");
  EXPECT_EQ(simplified({3, 4}, [](X x) { return matmul(x, transpose(x), true, true); }), "matmul");
  EXPECT_EQ(simplified({3, 3, 3}, [](X x) { return matmul(x, transpose(x, 0, 2)); }),
            "permute matmul");
}

TEST(Rewrites, DropABiasOfZeros) {
  const auto operands = [](const Tensor& bias) {
    const Tensors data{some({1, 2, 3}), some({2, 2, 1})};
    const Body body = [&](In x) { return conv(x[0], x[1], bias, Window::uniform(1, 1)); };
    return trace(body, data).specialize(data).node(0).inputs().size();
  };
  EXPECT_EQ(operands(list({0, 0})), 2);
  EXPECT_EQ(operands(list({0, 1})), 3);
  EXPECT_EQ(operands(Tensor::variable("bias", list({0, 0}))), 3);
}

TEST(Rewrites, JoinTheGradientsOfASplit) {
  const auto placed = [](const Shape& starts, double value = 0) {
    return simplified({{{2, 2}}, {{2, 1}}, {{2, 3}}}, [&](In x) {
      const auto tile = [&](size_t part) {
        return pad(x[part], {0, starts[part]}, {0, 6 - starts[part] - x[part].dim(1)}, {0, 0},
                   value);
      };
      const Tensor two = tile(0) + tile(1);
      return two + tile(2);
    });
  };
  EXPECT_EQ(placed({0, 2, 3}), "concat");
  EXPECT_EQ(placed({0, 5, 2}), "concat");
  EXPECT_EQ(placed({0, 1, 3}), "pad pad add pad add");
  EXPECT_EQ(placed({0, 2, 3}, 1), "pad pad add pad add");
}

TEST(Rewrites, RecogniseGeluFromErf) {
  EXPECT_EQ(simplified({9}, [](X x) { return x * (erf(x / 1.4142135) + 1) * 0.5; }), "gelu");
  EXPECT_EQ(simplified({9}, [](X x) { return (1 + erf(0.707107 * x)) * (0.5 * x); }), "gelu");
  EXPECT_EQ(simplified({9}, [](X x) { return x * ((erf(x / 1.4142135) + 1) / 2); }), "gelu");
  EXPECT_EQ(simplified({9}, [](X x) { return x * (0.5 + 0.5 * erf(x * 0.7071068)); }), "gelu");
  EXPECT_EQ(simplified({9}, [](X x) { return x * 3 * (erf(x * 3 / 1.4142135) + 1) / 2; }),
            "mul gelu");
  EXPECT_EQ(simplified(
                {9}, [](X x) { return x * 0.5 * (erf(x / 1.4142135) + 1); }, DType::float16),
            "gelu");
}

TEST(Rewrites, RecogniseGeluFromTanh) {
  const auto gated = [](X x, X argument) { return x * 0.5 * (tanh(argument) + 1); };
  EXPECT_EQ(simplified(
                {9}, [&](X x) { return gated(x, (x + pow(x, number(3)) * 0.044715) * 0.7978846); }),
            "gelu");
  EXPECT_EQ(simplified({9}, [&](X x) { return gated(x, x * 0.7978846 * (1 + 0.044715 * x * x)); }),
            "gelu");
}

TEST(Rewrites, LeaveWhatOnlyResemblesGelu) {
  const std::function<Tensor(X)> misses[] = {
      [](X x) { return x * (erf(x / 1.42) + 1) * 0.5; },
      [](X x) { return x * (erf(x / 1.4142135) + 1) * 0.6; },
      [](X x) { return x * (erf(x / 1.4142135) + 2) * 0.5; },
      [](X x) { return x * (erf(x / 1.4142135 + 1) + 1) * 0.5; },
      [](X x) { return sin(x) * (erf(x / 1.4142135) + 1) * 0.5; },
      [](X x) { return x * (tanh(x / 1.4142135) + 1) * 0.5; },
      [](X x) { return x * 0.5 * (tanh((x + x * x * 0.044715) * 0.7978846) + 1); },
      [](X x) {
        return x * (erf(x / 1.4142135) + tensor({2, 1}, {1, 1})) * 0.5;
      },
  };
  for (const auto& miss : misses) EXPECT_THAT(simplified({9}, miss), Not(HasSubstr("gelu")));
}

Tensor guarded(X weights) { return where(is_nan(weights), number(0), weights); }

TEST(Rewrites, RecogniseAttentionAsPyTorchExportsIt) {
  const Input tokens{{2, 5, 3, 4}};
  const Input mask = given({2, 1, 5, 5}, {0, 0, -inf, 0, 0, -inf, -inf, -inf, -inf, -inf});
  const Body exported = [](In x) {
    const auto heads = [](X projected) { return transpose(projected, 1, 2); };
    const Tensor keys = reshape(transpose(reshape(heads(x[1]), {-1, 5, 4})), {2, 3, 4, 5});
    const Tensor scores = matmul(heads(x[0]) * 0.7, keys * 0.7) + x[3];
    return matmul(guarded(softmax(scores)), heads(x[2]));
  };
  EXPECT_EQ(simplified({tokens, tokens, tokens, mask}, exported),
            "permute permute permute attention");
}

/// Of q, k, v, a mask and a condition.
std::string simplified_attention(const Body& body, const Shape& keys = {2, 6, 4}) {
  return simplified({{{2, 6, 4}}, {keys}, {keys}, {{6, 6}}, given({6}, {1, 0}, DType::boolean)},
                    body);
}
Tensor scores(In x) { return matmul(x[0], transpose(x[1])); }

TEST(Rewrites, RecogniseAttentionInItsOtherForms) {
  const auto with_scores = [](const std::function<Tensor(In)>& function,
                              const Shape& keys = {2, 6, 4}) {
    return simplified_attention([&](In x) { return matmul(softmax(function(x)), x[2]); }, keys);
  };
  EXPECT_EQ(with_scores(scores), "attention");
  EXPECT_EQ(with_scores([](In x) { return x[3] + scores(x) / 2; }), "attention");
  EXPECT_EQ(with_scores([](In x) { return matmul(0.5 * x[0], transpose(x[1] / 3)); }), "attention");
  EXPECT_EQ(with_scores([](In x) { return where(x[4], scores(x) * 0.5, number(-inf)); }),
            "where attention");
  EXPECT_EQ(with_scores([](In x) { return where(x[4], number(-inf), scores(x)); }),
            "where attention");
  EXPECT_EQ(with_scores(scores, {1, 6, 4}), "broadcast broadcast attention");
}

TEST(Rewrites, LeaveWhatOnlyResemblesAttention) {
  const Body misses[] = {
      [](In x) { return matmul(softmax(scores(x), 1), x[2]); },
      [](In x) { return matmul(transpose(softmax(scores(x))), x[2]); },
      [](In x) { return matmul(softmax((scores(x) + x[3]) * 2), x[2]); },
      [](In x) { return matmul(softmax(scores(x) * x[3]), x[2]); },
      [](In x) { return matmul(softmax(where(x[4], scores(x), number(-1))), x[2]); },
      [](In x) {
        return matmul(softmax(scores(x) + broadcast(x[3], {3, 1, 6, 6})), x[2]);
      },
      [](In x) { return matmul(where(x[4], number(0), softmax(scores(x))), x[2]); },
      [](In x) { return matmul(softmax(scores(x)), x[3]); },
  };
  for (const Body& miss : misses)
    EXPECT_THAT(simplified_attention(miss), Not(HasSubstr("attention")));
}

}  // namespace
}  // namespace tenon::test
