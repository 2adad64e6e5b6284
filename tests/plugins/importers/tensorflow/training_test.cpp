#include <tenon/trainer.hpp>

#include "graph_text.hpp"

namespace tenon::test {
namespace {

class TensorFlowTraining : public TensorFlowTest {
 protected:
  /// A convolution, batch norm as Keras writes it, and a dense layer after a computed reshape.
  Graph classifier() const {
    return load(
        placeholder("x", {-1, 4, 4, 1}) + floats("w", {3, 3, 1, 2}, waves(18)) +
        floats("scale", {2}, {1}) + floats("offset", {2}, {0}) + floats("mean", {2}, {0}) +
        floats("variance", {2}, {1}) + floats("epsilon", {}, {1e-3}) +
        floats("dense", {8, 2}, waves(16)) +
        node("c", "Conv2D", {"x", "w"},
             list_attr("strides", {1, 2, 2, 1}) + attr("padding", "s: 'SAME'")) +
        node("wide", "AddV2", {"variance", "epsilon"}) + node("root", "Rsqrt", {"wide"}) +
        node("factor", "Mul", {"root", "scale"}) + node("scaled", "Mul", {"c", "factor"}) +
        node("centre", "Mul", {"mean", "factor"}) + node("shift", "Sub", {"offset", "centre"}) +
        node("normal", "AddV2", {"scaled", "shift"}) + node("shape", "Shape", {"x"}) +
        ints("zero", {}, {0}) + ints("eight", {}, {8}) + node("rows", "Gather", {"shape", "zero"}) +
        node("target", "Pack", {"rows", "eight"}) + node("flat", "Reshape", {"normal", "target"}) +
        node("y", "MatMul", {"flat", "dense"}));
  }

  Tensor images(int64_t count) const { return tensor({count, 4, 4, 1}, waves(16 * count)); }

  static void expect_same(const Graph& copy, const Graph& graph, const Tensor& x) {
    const Tensor y = fetch(graph, "y", Dict::of("x", x));
    EXPECT_TRUE(holds(fetch(copy, "y", Dict::of("x", x)), y.shape(), y.values<double>()));
  }
};

TEST_F(TensorFlowTraining, AFrozenGraphTrainsAndSavesForAnyBatch) {
  const Graph graph = classifier();
  const Trainer trainer(graph, Dict::of("lr", "0.1", "optimizer", "sgd"));
  const Tensor labels = tensor({4}, {0, 1, 1, 0}, DType::int64);
  const double first = trainer.step(images(4), labels);
  double last = first;
  for (int step = 0; step < 30; ++step) last = trainer.step(images(4), labels);
  EXPECT_LT(last, first / 2);

  const Graph copy = saved(graph);
  EXPECT_EQ(copy.value(copy.inputs()[0]).shape_text(), "[batch,4,4,1]");
  for (const int64_t count : {1, 5}) expect_same(copy, graph, images(count));
}

TEST_F(TensorFlowTraining, RunningStatisticsFollowTheBatchAndNotTheGradient) {
  const Graph graph = classifier();
  const std::vector<double> c = fetch(graph, "c", Dict::of("x", images(1))).values<double>();
  Trainer(graph, Dict::of("lr", "10")).step(images(1), tensor({1}, {0}, DType::int64));
  EXPECT_NEAR(fetch(graph, "mean").values<double>()[0], 0.01 * (c[0] + c[2] + c[4] + c[6]) / 4,
              1e-6);
}

TEST_F(TensorFlowTraining, ShapesThatGrowWithTheBatchAreComputedInTheSavedModel) {
  const Graph graph = load(placeholder("x", {-1, 3}) + node("ones", "OnesLike", {"x"}) +
                           ints("axis", {}, {0}) + node("y", "ConcatV2", {"x", "ones", "axis"}));
  expect_same(saved(graph), graph, counting({2, 3}));
}

TEST_F(TensorFlowTraining, AModelWhoseNumbersDependOnTheBatchIsSavedForOneRow) {
  const Graph graph = load(placeholder("x", {-1, 3}) + node("size", "Size", {"x"}) +
                           node("count", "Cast", {"size"}, attr("DstT", "type: DT_FLOAT")) +
                           node("y", "Mul", {"x", "count"}));
  const Graph copy = saved(graph);
  EXPECT_EQ(copy.value(copy.inputs()[0]).shape_text(), "[1,3]");
  expect_same(copy, graph, counting({1, 3}));
  expect_same(saved(graph, "onnx:rows=4"), graph, counting({4, 3}));
}

TEST_F(TensorFlowTraining, OtherOpenAxesMustBeGivenToSave) {
  const Graph graph = load(placeholder("x", {-1, -1}) + node("y", "Square", {"x"}));
  EXPECT_TRUE(fails([&] { saved(graph); }, TN_UNSUPPORTED, {"axis 1", "exporter.onnx.sizes"}));
  expect_same(saved(graph, "onnx:sizes=5"), graph, counting({2, 5}));
}

}  // namespace

}  // namespace tenon::test
