#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <tenon/model.hpp>

#include "support/failure.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

class Zoo : public testing::Test {
 protected:
  Graph load(const std::string& spec, const Dict& sizes = {}) const {
    return load_model(runtime_, "zoo:" + spec, {}, sizes);
  }

  Runtime runtime_ = make_runtime();
};

/// As in "x float32[batch,4] -> logits float32[batch,2]".
std::string signature(const Graph& graph) {
  const Value input = graph.value(graph.inputs()[0]);
  const Value output = graph.value(graph.outputs()[0]);
  return cat(input.name(), ' ', input.dtype(), input.shape_text(), " -> ", graph.output_names()[0],
             ' ', output.dtype(), output.shape_text());
}

int64_t parameter_count(const Graph& graph) {
  int64_t count = 0;
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    const Value value = graph.value(id);
    if (value->kind == TN_VALUE_VARIABLE && value.name().find("running_") == std::string::npos) {
      count += value.tensor().size();
    }
  }
  return count;
}

std::vector<double> weights(const Graph& graph, const std::string& name) {
  return graph.value(graph.find(name)).tensor().values<double>();
}

double root_mean_square(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

TEST_F(Zoo, HasAsManyParametersAsPyTorchsModels) {
  EXPECT_EQ(parameter_count(load("mlp")), 235146);
  EXPECT_EQ(parameter_count(load("cnn")), 421738);
  EXPECT_EQ(parameter_count(load("resnet18")), 11689512);
  EXPECT_EQ(parameter_count(load("resnet50")), 25557032);
  EXPECT_EQ(parameter_count(load("gpt")), 8998912);
}

TEST_F(Zoo, TheCnnHasTwoStagesAndTwoDenseLayers) {
  const Graph graph = load("cnn");
  std::vector<std::string_view> ops;
  for (NodeId id = 0; id < graph.node_count(); ++id) ops.push_back(graph.node(id).op());
  EXPECT_EQ(join(ops, " "),
            "conv batch_norm relu max_pool conv batch_norm relu max_pool reshape "
            "matmul add relu matmul add");
  EXPECT_STREQ(graph.node(0)->name, "conv1");
}

TEST_F(Zoo, IsSizedFromTheData) {
  const auto classified = [](const Shape& row, int classes) {
    return Dict::of("input_shape", row, "input_dtype", DType::uint8, "input_limit", 256,
                    "target_shape", Shape{}, "classes", classes);
  };
  EXPECT_EQ(signature(load("cnn", classified({28, 28}, 10))),
            "x float32[batch,1,28,28] -> logits float32[batch,10]");
  EXPECT_EQ(signature(load("resnet18:width=1", classified({32, 32, 3}, 5))),
            "x float32[batch,32,32,3] -> logits float32[batch,5]");
  EXPECT_EQ(signature(load("mlp:classes=12", classified({28, 28}, 10))),
            "x float32[batch,28,28] -> logits float32[batch,12]");
  EXPECT_EQ(signature(load("mlp", classified({4}, 3).set("target_shape", Shape{1}))),
            "x float32[batch,4] -> logits float32[batch,3]");
  EXPECT_EQ(signature(load("gpt:layers=1", classified({16}, 10))),
            "input_ids int64[batch,16] -> logits float32[batch,16,256]");
}

TEST_F(Zoo, WithoutClassesItsOutputHasTheTargetsShape) {
  const auto regression = [&](const Shape& target) {
    return signature(load("mlp", Dict::of("input_shape", Shape{8}, "target_shape", target)));
  };
  EXPECT_EQ(regression({}), "x float32[batch,8] -> y float32[batch]");
  EXPECT_EQ(regression({2, 3}), "x float32[batch,8] -> y float32[batch,2,3]");
}

TEST_F(Zoo, StartsAsPyTorchDoes) {
  const std::vector<double> dense = weights(load("mlp"), "fc1.weight");
  EXPECT_NEAR(std::ranges::max(dense), 1.0 / 28, 1e-5);
  EXPECT_NEAR(std::ranges::min(dense), -1.0 / 28, 1e-5);
  EXPECT_NEAR(root_mean_square(dense), 1 / (28 * std::sqrt(3)), 1e-4);

  const Graph resnet = load("resnet18:width=16,classes=2");
  EXPECT_NEAR(root_mean_square(weights(resnet, "layer4.0.conv1.weight")), std::sqrt(2.0 / 9 / 128),
              5e-4);
  EXPECT_THAT(weights(resnet, "layer2.0.downsample.1.running_var"), testing::Each(1));

  const Graph gpt = load("gpt:layers=2,vocab=10");
  EXPECT_NEAR(root_mean_square(weights(gpt, "transformer.h.1.mlp.c_fc.weight")), 0.02, 1e-4);
  EXPECT_NEAR(root_mean_square(weights(gpt, "transformer.h.1.mlp.c_proj.weight")), 0.01, 1e-4);
}

TEST_F(Zoo, ItsWeightsFollowFromTheSeedAlone) {
  const auto first = [&](const char* seed) {
    runtime_.set_option("seed", seed);
    return weights(load("mlp:input=1,hidden=1"), "fc1.weight")[0];
  };
  // The first word of mt19937_64 from its default seed is 14514284786278117030.
  EXPECT_EQ(first("5489"), static_cast<float>((14514284786278117030.0 - 0x1p64) * 0x1p-63));
  EXPECT_NE(first("1"), first("2"));
}

TEST_F(Zoo, TheGptDoesNotSeeLaterTokens) {
  const Tensor ids = Tensor::from(runtime_, {3, 2}, Shape{1, 2, 1, 3, 0, 2});
  const Tensor logits = load("gpt:vocab=4,context=2,width=8,layers=1").replay({&ids, 1})[0];
  ASSERT_THAT(logits.shape(), ElementsAre(3, 2, 4));
  const std::vector<double> values = logits.values<double>();
  const auto at = [&](int row, int place) { return values[(2 * row + place) * 4]; };
  EXPECT_EQ(at(0, 0), at(1, 0));
  EXPECT_NE(at(0, 1), at(2, 1));
}

TEST_F(Zoo, SaysWhatIsWrongWithARequest) {
  const auto rejects = [&](const char* spec, const char* part, const Dict& sizes = {}) {
    return fails([&] { load(spec, sizes); }, TN_INVALID, {cat("zoo:", spec), part});
  };
  EXPECT_TRUE(rejects("vgg", "mlp, cnn, resnet18, resnet50, gpt"));
  EXPECT_TRUE(rejects("mlp:depth=3", "input, classes, outputs, hidden, dropout"));
  EXPECT_TRUE(rejects("mlp:hidden", "key=value"));
  EXPECT_TRUE(rejects("mlp:hidden=64x", "as in 64x64"));
  EXPECT_TRUE(rejects("mlp:classes=0", "from 1"));
  EXPECT_TRUE(rejects("mlp:classes=2,classes=3", "twice"));
  EXPECT_TRUE(rejects("mlp:classes=2,outputs=3", "not both"));
  EXPECT_TRUE(rejects("mlp:dropout=1", "less than 1"));
  EXPECT_TRUE(rejects("cnn:input=3x3", "too small"));
  EXPECT_TRUE(rejects("cnn", "takes images", Dict::of("input_shape", Shape{784})));
  EXPECT_TRUE(rejects("gpt:heads=3", "does not divide"));
  EXPECT_TRUE(rejects("gpt:vocab=5", "the id 8", Dict::of("input_limit", 9)));
  EXPECT_TRUE(rejects("gpt", "token ids", Dict::of("input_dtype", DType::float32)));
}

}  // namespace
}  // namespace tenon::test
