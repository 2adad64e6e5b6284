#include <numbers>

#include "graph_text.hpp"

namespace tenon::test {
namespace {

class TensorFlowOps : public TensorFlowTest {};

const std::string unit_strides = list_attr("strides", {1, 1, 1, 1});
const std::string valid = attr("padding", "s: 'VALID'");
const std::string same_padding = attr("padding", "s: 'SAME'");

TEST_F(TensorFlowOps, StridedSliceDropsTheLastRowAndColumn) {
  const Graph graph = load(placeholder("x", {4, 32, 32, 8}) + ints("begin", {4}, {0}) +
                           ints("end", {4}, {0, -1, -1, 0}) + ints("step", {4}, {1}) +
                           node("y", "StridedSlice", {"x", "begin", "end", "step"},
                                attr("begin_mask", "i: 15") + attr("end_mask", "i: 9")));
  const Tensor y = fetch(graph, "y", Dict::of("x", counting({4, 32, 32, 8})));
  EXPECT_EQ(y.shape(), (Shape{4, 31, 31, 8}));
  EXPECT_EQ(y.values<int>().back(), ((3 * 32 + 30) * 32 + 30) * 8 + 7);
}

TEST_F(TensorFlowOps, AReshapeAfterAConvolutionKeepsChannelsLast) {
  const Graph graph =
      load(placeholder("x", {1, 2, 2, 1}) + floats("w", {1, 1, 1, 2}, {1, 10}) +
           node("c", "Conv2D", {"x", "w"}, unit_strides + valid) + node("r", "Relu", {"c"}) +
           ints("flat", {2}, {1, -1}) + node("y", "Reshape", {"r", "flat"}));
  EXPECT_TRUE(holds(fetch(graph, "y", Dict::of("x", counting({1, 2, 2, 1}))), {1, 8},
                    {0, 0, 1, 10, 2, 20, 3, 30}));
}

TEST_F(TensorFlowOps, NoPermuteIsLeftBetweenLayers) {
  const Graph graph = load(
      placeholder("x", {2, 6, 6, 3}) + floats("w", {3, 3, 3, 4}, waves(108)) +
      floats("b", {4}, waves(4)) + floats("d", {3, 3, 4, 1}, waves(36)) +
      ints("margins", {4, 2}, {0, 0, 1, 1, 1, 1, 0, 0}) + ints("last", {}, {-1}) +
      ints("plane", {2}, {1, 2}) + node("c", "Conv2D", {"x", "w"}, unit_strides + same_padding) +
      node("biased", "BiasAdd", {"c", "b"}) + node("r", "Relu6", {"biased"}) +
      node("p", "Pad", {"r", "margins"}) +
      node("e", "DepthwiseConv2dNative", {"p", "d"}, unit_strides + valid) +
      node("scaled", "Mul", {"e", "b"}) + node("sum", "AddV2", {"scaled", "r"}) +
      node("both", "ConcatV2", {"sum", "r", "last"}) +
      node("m", "MaxPool", {"both"}, list_attr("ksize", {1, 2, 2, 1}) + unit_strides + valid) +
      node("y", "Mean", {"m", "plane"}));
  const Graph lowered = graph.specialize(Tensors{counting({2, 6, 6, 3})});
  std::vector<std::string> permuted;
  for (NodeId id = 0; id < lowered.node_count(); ++id) {
    const Node step = lowered.node(id);
    if (step.is("permute")) permuted.emplace_back(step->name);
  }
  // The image and the first filter, and the second filter.
  EXPECT_THAT(permuted, testing::ElementsAre("c", "c", "e"));
}

/// Those of a, b, c... that the text has.
Names operands_in(const std::string& text) {
  Names names;
  for (std::string name = "a"; text.find("name: " + quote(name)) != std::string::npos; ++name[0])
    names.push_back(name);
  return names;
}

struct Example {
  std::string op;
  std::string operands;  ///< nodes named a, b, c...
  std::string attrs;
  Shape shape;
  Numbers values;
  const char* output = "y";
};

std::vector<Example> examples() {
  const std::string row = floats("a", {4}, {3, 1, 4, 1});
  const std::string square = floats("a", {2, 2}, {1, 2, 3, 4});
  const std::string image = floats("a", {1, 2, 2, 1}, {1, 2, 3, 4});
  const std::string line = floats("a", {1, 1, 2, 1}, {0, 4}) + ints("b", {2}, {1, 4});
  const std::string centred = attr("half_pixel_centers", "b: true");
  const std::string boxes = floats("a", {3, 4}, {0, 0, 1, 1, 0, 0, 1, 0.8, 2, 2, 3, 3}) +
                            floats("b", {3}, {0.9, 0.8, 0.1}) + ints("c", {}, {3}) +
                            floats("d", {}, {0.5}) + floats("e", {}, {0});
  return {
      {"FloorDiv", ints("a", {3}, {7, -7, -6}) + ints("b", {}, {2}), "", {3}, {3, -4, -3}},
      {"FloorMod", ints("a", {2}, {7, -7}) + ints("b", {}, {3}), "", {2}, {1, 2}},
      {"DivNoNan", floats("a", {2}, {1, 1}) + floats("b", {2}, {0, 4}), "", {2}, {0, 0.25}},
      {"Xlogy", floats("a", {2}, {0, 2}) + floats("b", {2}, {0, std::numbers::e}), "", {2}, {0, 2}},
      {"Asinh", floats("a", {2}, {0.75, -1e20}), "", {2}, {std::numbers::ln2, -46.744849}},
      {"Reshape", floats("a", {4, 0}, {}) + ints("b", {3}, {2, 0, -1}), "", {2, 0, 2}, {}},
      {"Invert", ints("a", {2}, {0, 5}), "", {2}, {-1, -6}},
      {"Range", ints("a", {}, {5}) + ints("b", {}, {0}) + ints("c", {}, {-2}), "", {3}, {5, 3, 1}},
      {"StridedSlice",
       square + ints("b", {3}, {0, 0, 0}) + ints("c", {3}, {0}) + ints("d", {3}, {1, 1, -1}),
       attr("new_axis_mask", "i: 1") + attr("ellipsis_mask", "i: 2") + attr("begin_mask", "i: 4") +
           attr("end_mask", "i: 4"),
       {1, 2, 2},
       {2, 1, 4, 3}},
      {"StridedSlice",
       row + ints("b", {1}, {2}) + ints("c", {1}, {3}) + ints("d", {1}, {1}),
       attr("shrink_axis_mask", "i: 1") + attr("begin_mask", "i: 1"),
       {},
       {4}},
      {"ResourceGather",
       floats("a", {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}) + ints("b", {2, 1}, {1, 0}),
       attr("batch_dims", "i: -1"),
       {2, 1, 2},
       {3, 4, 5, 6}},
      {"FusedPadConv2D",
       image + ints("b", {4, 2}, {0, 0, 0, 0, 1, 0, 0, 0}) + floats("c", {1, 2, 1, 1}, {1, 10}),
       attr("mode", "s: 'REFLECT'") + unit_strides + valid,
       {1, 2, 2, 1},
       {12, 21, 34, 43}},
      {"FusedResizeAndPadConv2D",
       line + ints("c", {4, 2}, {0, 0, 0, 0, 0, 1, 0, 0}) + floats("d", {1, 2, 1, 1}, {3, 30}),
       attr("resize_align_corners", "b: true") + attr("mode", "s: 'SYMMETRIC'") + unit_strides +
           valid,
       {1, 1, 4, 1},
       {40, 84, 128, 132}},
      {"MirrorPad",
       row + ints("b", {1, 2}, {2, 1}),
       attr("mode", "s: 'SYMMETRIC'"),
       {7},
       {1, 3, 3, 1, 4, 1, 1}},
      {"Roll", row + ints("b", {}, {-1}) + ints("c", {}, {0}), "", {4}, {1, 4, 1, 3}},
      {"SplitV",
       row + ints("b", {2}, {1, -1}) + ints("c", {}, {0}),
       attr("num_split", "i: 2"),
       {3},
       {1, 4, 1},
       "y:1"},
      {"GatherV2",
       square + ints("b", {2}, {1, 0}) + ints("c", {}, {1}),
       attr("batch_dims", "i: 1"),
       {2},
       {2, 3}},
      {"ScatterNd",
       ints("a", {3, 1}, {2, 0, 2}) + floats("b", {3}, {1, 2, 3}) + ints("c", {1}, {3}),
       "",
       {3},
       {2, 0, 4}},
      {"ReverseSequence",
       square + ints("b", {2}, {1, 2}),
       attr("seq_dim", "i: 1"),
       {2, 2},
       {1, 2, 4, 3}},
      {"Cumprod",
       row + ints("b", {}, {0}),
       attr("exclusive", "b: true") + attr("reverse", "b: true"),
       {4},
       {4, 4, 1, 1}},
      {"ArgMin", row + ints("b", {}, {0}), "", {}, {1}},
      {"SegmentMax", row + ints("b", {4}, {0, 0, 2, 2}), "", {3}, {3, 0, 4}},
      {"UnsortedSegmentSum",
       row + ints("b", {4}, {1, -1, 1, 0}) + ints("c", {}, {2}),
       "",
       {2},
       {1, 7}},
      {"TopKV2", row + ints("b", {}, {3}), "", {3}, {2, 0, 1}, "y:1"},
      {"UniqueWithCounts", row, "", {3}, {1, 2, 1}, "y:2"},
      {"Where", ints("a", {2, 2}, {0, 1, 1, 0}), "", {2, 2}, {0, 1, 1, 0}},
      {"NonMaxSuppressionV3", boxes, "", {2}, {0, 2}},
      {"NonMaxSuppressionV5", boxes + floats("f", {}, {0.5}), "", {3}, {0.9, 0.42183, 0.1}, "y:1"},
      {"Einsum",
       square + floats("b", {2}, {1, 10}),
       attr("equation", "s: 'ii,...j->ji'"),
       {2, 2},
       {1, 4, 10, 40}},
      {"Cross", floats("a", {3}, {1, 2, 3}) + floats("b", {3}, {4, 5, 6}), "", {3}, {-3, 6, -3}},
      {"MatrixDiagV3",
       floats("a", {2}, {1, 2}) + ints("b", {}, {-1}) + ints("c", {}, {-1}) + ints("d", {}, {2}) +
           floats("e", {}, {9}),
       "",
       {3, 2},
       {9, 9, 1, 9, 9, 2}},
      {"MatrixBandPart",
       square + ints("b", {}, {-1}) + ints("c", {}, {0}),
       "",
       {2, 2},
       {1, 0, 3, 4}},
      {"Conv2D",
       floats("a", {1, 4, 4, 1}, {1}) + floats("b", {3, 3, 1, 1}, {1}),
       list_attr("strides", {1, 2, 2, 1}) + same_padding,
       {1, 2, 2, 1},
       {9, 6, 6, 4}},
      {"Conv2DBackpropInput",
       ints("a", {4}, {1, 1, 4, 1}) + floats("b", {1, 2, 1, 1}, {1, 10}) +
           floats("c", {1, 1, 2, 1}, {1, 2}),
       list_attr("strides", {1, 1, 2, 1}) + same_padding,
       {1, 1, 4, 1},
       {1, 10, 2, 20}},
      {"AvgPool",
       image,
       list_attr("ksize", {1, 2, 2, 1}) + unit_strides + same_padding,
       {1, 2, 2, 1},
       {2.5, 3, 3.5, 4}},
      {"MaxPoolWithArgmax",
       floats("a", {1, 2, 2, 2}, {1, 8, 2, 0, 7, 0, 3, 0}),
       list_attr("ksize", {1, 2, 2, 1}) + unit_strides + valid,
       {1, 1, 1, 2},
       {4, 1},
       "y:1"},
      {"Dilation2D",
       image + floats("b", {1, 2, 1}, {5, 0}),
       unit_strides + valid,
       {1, 2, 1, 1},
       {6, 8}},
      {"SpaceToDepth", image, attr("block_size", "i: 2"), {1, 1, 1, 4}, {1, 2, 3, 4}},
      {"SpaceToBatchND",
       floats("a", {1, 3}, {1, 2, 3}) + ints("b", {1}, {2}) + ints("c", {1, 2}, {1, 0}),
       "",
       {2, 2},
       {0, 2, 1, 3}},
      {"ResizeBilinear", line, "", {1, 1, 4, 1}, {0, 2, 4, 4}},
      {"ResizeBilinear", line, centred, {1, 1, 4, 1}, {0, 1, 3, 4}},
      {"ResizeNearestNeighbor", line, centred, {1, 1, 4, 1}, {0, 0, 4, 4}},
      {"ResizeBicubic",
       floats("a", {1, 1, 3, 1}, {0, 1, 2}) + ints("b", {2}, {1, 6}),
       "",
       {1, 1, 6, 1},
       {0, 0.40625, 1, 1.59375, 2, 2.09375}},
      {"ResizeArea",
       floats("a", {1, 1, 3, 1}, {3, 6, 9}) + ints("b", {2}, {1, 2}),
       "",
       {1, 1, 2, 1},
       {4, 8}},
      {"ScaleAndTranslate",
       line + floats("c", {2}, {1, 2}) + floats("d", {2}, {0}),
       attr("kernel_type", "s: 'triangle'"),
       {1, 1, 4, 1},
       {0, 1, 3, 4}},
      {"CropAndResize",
       image + floats("b", {1, 4}, {0, 0.5, 1, 1.5}) + ints("c", {1}, {0}) + ints("d", {2}, {1, 3}),
       attr("extrapolation_value", "f: -1"),
       {1, 1, 3, 1},
       {2.5, 3, -1}},
      {"RGBToHSV", floats("a", {3}, {0.2, 0.4, 0.8}), "", {3}, {11.0 / 18, 0.75, 0.8}},
      {"HSVToRGB", floats("a", {3}, {11.0 / 18, 0.75, 0.8}), "", {3}, {0.2, 0.4, 0.8}},
      {"Bitcast", ints("a", {}, {0x01020304}), attr("type", "type: DT_UINT8"), {4}, {4, 3, 2, 1}},
      {"PopulationCount", ints("a", {2}, {5, -1}), "", {2}, {2, 32}},
      {"DenseBincount",
       ints("a", {2, 2}, {1, 1, 0, 5}) + ints("b", {}, {2}) + floats("c", {0}, {}),
       "",
       {2, 2},
       {0, 2, 1, 0}},
      {"HistogramFixedWidth", row + floats("b", {2}, {0, 4}) + ints("c", {}, {2}), "", {2}, {2, 2}},
      {"NthElement", row + ints("b", {}, {2}), "", {}, {3}},
      {"MatrixDiagPartV3",
       square + ints("b", {2}, {-1, 1}) + floats("c", {}, {9}),
       "",
       {3, 2},
       {9, 2, 1, 4, 3, 9}},
      {"CombinedNonMaxSuppression",
       floats("a", {1, 2, 1, 4}, {0, 0, 1, 1, 0, 0, 1, 0.8}) +
           floats("b", {1, 2, 2}, {0.5, 0.2, 0.4, 0.9}) + ints("c", {}, {2}) + ints("d", {}, {3}) +
           floats("e", {}, {0.5}) + floats("f", {}, {0}),
       "",
       {1, 3},
       {0.9, 0.5, 0},
       "y:1"},
      {"FakeQuantWithMinMaxArgs",
       floats("a", {3}, {-1, 1.4, 9}),
       attr("min", "f: 0") + attr("max", "f: 3") + attr("num_bits", "i: 2"),
       {3},
       {0, 1, 3}},
  };
}

TEST_F(TensorFlowOps, GiveWhatTheirDefinitionsSay) {
  for (const Example& example : examples()) {
    SCOPED_TRACE(example.op);
    const Graph graph = load(example.operands +
                             node("y", example.op, operands_in(example.operands), example.attrs));
    EXPECT_TRUE(holds(fetch(graph, example.output), example.shape, example.values));
  }
}

struct Slope {
  std::string op;
  std::vector<Input> inputs;  ///< named a, b, c...
  std::string attrs{};
  std::string constants{};  ///< the operands after those
};

std::vector<Slope> slopes() {
  const Input image{{2, 5, 4, 2}};
  const Input matrix{{3, 4}};
  const Input colours{{4, 3}, 0.1, 0.9};
  const std::string strided = list_attr("strides", {1, 2, 1, 1}) + same_padding;
  const std::string window = list_attr("ksize", {1, 3, 2, 1}) + strided;
  const std::string segments = ints("b", {3}, {2, 0, 2}) + ints("c", {}, {3});
  const Input row{{2}};
  const Input state{{3, 2}};
  std::vector<Slope> all{
      {"Conv2D", {image, {{3, 2, 2, 3}}}, strided},
      {"DepthwiseConv2dNative", {image, {{3, 3, 2, 2}}}, strided},
      {"Conv2DBackpropInput",
       {given({4}, {2, 9, 4, 3}, DType::int32), {{2, 2, 3, 2}}, image},
       strided},
      {"MaxPool", {image}, window},
      {"AvgPool", {image}, window},
      {"Dilation2D", {image, {{2, 2, 2}}}, strided},
      {"BiasAdd", {image, row}},
      {"FusedBatchNormV3", {image, row, row, given({2}, {0}), given({2}, {1})}},
      {"LRN", {image}},
      {"SpaceToBatchND", {image}, "", ints("b", {1}, {2}) + ints("c", {1, 2}, {1, 0})},
      {"MirrorPad", {matrix}, attr("mode", "s: 'REFLECT'"), ints("b", {2, 2}, {1, 2, 2, 0})},
      {"StridedSlice",
       {matrix},
       attr("end_mask", "i: 3"),
       ints("b", {2}, {1, -1}) + ints("c", {2}, {0}) + ints("d", {2}, {1, -2})},
      {"GatherV2", {matrix}, attr("batch_dims", "i: 1"), ints("b", {3}, {1}) + ints("c", {}, {1})},
      {"TensorScatterMax", {matrix, given({3, 1}, {1, 0, 1}, DType::int32), matrix}},
      {"UnsortedSegmentProd", {matrix}, "", segments},
      {"UnsortedSegmentSum", {matrix}, "", segments},
      {"SegmentMax", {matrix}, "", ints("b", {3}, {0, 2, 2})},
      {"Cumprod", {matrix}, attr("exclusive", "b: true"), ints("b", {}, {1})},
      {"TopKV2", {matrix}, "", ints("b", {}, {2})},
      {"ReverseSequence", {matrix}, attr("seq_dim", "i: 1"), ints("b", {3}, {3, 0, 4})},
      {"MatrixSetDiagV3", {matrix, {{2, 3}}}, "", ints("c", {2}, {-1, 0})},
      {"Einsum", {matrix, matrix}, attr("equation", "s: 'ij,kj->ki'")},
      {"SoftmaxCrossEntropyWithLogits", {matrix, matrix}},
      {"SparseSoftmaxCrossEntropyWithLogits", {matrix}, "", ints("b", {3}, {3, 0, 1})},
      {"AdjustHue", {colours, {{}}}},
      {"AdjustSaturation", {colours, positive({})}},
      {"LSTMBlockCell",
       {matrix, state, state, {{6, 8}}, row, row, row, {{8}}},
       attr("use_peephole", "b: true")},
      {"GRUBlockCell", {matrix, state, {{6, 4}}, {{6, 2}}, {{4}}, row}},
  };
  for (const char* op : {"Rsqrt", "Expm1", "Erfc", "Tan", "Asin", "Asinh", "Atanh", "Softplus"})
    all.push_back({op, {{{5}, 0.1, 0.9}}});
  for (const char* op : {"Elu", "Selu", "Relu6", "LeakyRelu", "Softsign", "L2Loss"})
    all.push_back({op, {matrix}});
  for (const char* op : {"SquaredDifference", "FloorMod", "DivNoNan", "Xlogy", "Xlog1py", "Atan2"})
    all.push_back({op, {matrix, positive({4})}});
  return all;
}

TEST_F(TensorFlowOps, HaveTheGradientsThatFiniteDifferencesGive) {
  for (const Slope& slope : slopes()) {
    SCOPED_TRACE(slope.op);
    std::string text;
    for (char name = 'a'; const Input& input : slope.inputs)
      text += placeholder({name++}, input.shape);
    text += slope.constants;
    // A cell's last output is the one that depends on all.
    const char* port = slope.op == "LSTMBlockCell" ? ":6" : slope.op == "GRUBlockCell" ? ":3" : "";
    expect_gradients(text + node("op", slope.op, operands_in(text), slope.attrs) +
                         node("y", "Identity", {cat("op", port)}),
                     slope.inputs);
  }
}

TEST_F(TensorFlowOps, OnlyWhatIsFetchedMustBeSupported) {
  const Graph graph =
      load(floats("a", {1}, {2}) + node("y", "Square", {"a"}) + node("z", "Cholesky", {"y"}) +
           node("odd", "Square", {"a"}, attr("novel", "b: true")) +
           node("text", "Const", {}, attr("value", "tensor { dtype: DT_STRING string_val: 'a' }")));
  EXPECT_TRUE(holds(fetch(graph, "y:0"), {1}, {4}));
  EXPECT_TRUE(fails([&] { fetch(graph, "z"); }, TN_UNSUPPORTED, {"tf.Cholesky", "\"z\""}));
  EXPECT_TRUE(fails([&] { fetch(graph, "odd"); }, TN_UNSUPPORTED, {"novel"}));
  EXPECT_TRUE(fails([&] { fetch(graph, "text"); }, TN_UNSUPPORTED, {"DT_STRING"}));
}

TEST_F(TensorFlowOps, IgnoringBadIndicesIsRefused) {
  const auto gathered = [&](const char* policy) {
    const std::string attrs = attr("bad_indices_policy", "s: " + quote(policy));
    return fetch(load(floats("a", {2}, {5, 6}) + ints("b", {1}, {1}) +
                      node("y", "GatherNd", {"a", "b"}, attrs)),
                 "y");
  };
  for (const char* policy : {"", "ERROR"}) EXPECT_TRUE(holds(gathered(policy), {}, {6}));
  EXPECT_TRUE(fails([&] { gathered("IGNORE"); }, TN_UNSUPPORTED, {"bad_indices_policy"}));
}

TEST_F(TensorFlowOps, TheOrderOfAnUnknownOpsOutputsIsNotGuessed) {
  const Graph graph =
      load(floats("a", {1, 1}, {2}) + node("y", "PartitionedCall", {"a"}, function_attr("f", "f")) +
           "library {" +
           function("f", {"v"}, node("qr", "Qr", {"v"}) + node("both", "Mul", {"qr:q:0", "qr:r:0"}),
                    {"both:z:0"}) +
           "}");
  EXPECT_TRUE(fails([&] { fetch(graph, "y"); }, TN_UNSUPPORTED, {"tf.Qr", "order"}));
}

TEST_F(TensorFlowOps, APlaceholderThatNothingReadsIsNoInput) {
  const Graph graph =
      load(placeholder("x", {1}) + placeholder("left", {}) + node("y", "Neg", {"x"}));
  EXPECT_EQ(graph.inputs().size(), 1);
  EXPECT_EQ(graph.output_names(), Names{"y"});
}

TEST_F(TensorFlowOps, KerasGeluIsRecognised) {
  const Graph graph = load(placeholder("x", {3}) + floats("half", {}, {0.5}) +
                           floats("root", {}, {0.707107}) + node("a", "Mul", {"half", "x"}) +
                           node("b", "Neg", {"x"}) + node("c", "Mul", {"b", "root"}) +
                           node("d", "Erfc", {"c"}) + node("y", "Mul", {"a", "d"}))
                          .specialize(Tensors{counting({3})});
  ASSERT_EQ(graph.node_count(), 1);
  EXPECT_TRUE(graph.node(0).is("gelu"));
}

TEST_F(TensorFlowOps, AnInnerValueCanBeFed) {
  const Graph graph =
      load(placeholder("x", {1}) + node("inner", "Square", {"x"}) + node("y", "Neg", {"inner"}));
  EXPECT_TRUE(holds(fetch(graph, "y", Dict::of("inner:0", tensor({1}, {5}))), {1}, {-5}));
  EXPECT_TRUE(holds(fetch(graph, "y", Dict::of("x:0", tensor({1}, {5}))), {1}, {-25}));
}

}  // namespace

}  // namespace tenon::test
