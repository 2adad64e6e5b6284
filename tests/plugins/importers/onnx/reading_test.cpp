// From files, good and bad, to graphs.
#include <tenon/trainer.hpp>

#include "model_builder.hpp"
#include "support/memory_table.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class OnnxReading : public OnnxTest {
 protected:
  /// y = x + weights, with weights too large to be parsed with the rest.
  OnnxReading() {
    builder_.input("x", {-1, width});
    builder_.initializer("weights", counting({width}));
    builder_.node("Add", {"x", "weights"}, {"y"}).set_name("shift");
    builder_.output("y", {-1, width});
  }

  onnx::TensorProto& weights() { return *builder_.graph().mutable_initializer(0); }

  /// Refers to the weights at `location`, after 8 other bytes, and returns that file's contents.
  std::string make_external(const std::string& location) {
    std::string contents = "8 bytes." + weights().raw_data();
    weights().clear_raw_data();
    weights().set_data_location(onnx::TensorProto::EXTERNAL);
    set_property(weights().add_external_data(), "location", location);
    set_property(weights().add_external_data(), "offset", "8");
    return contents;
  }

  testing::AssertionResult works(const Graph& graph) const {
    const Tensor x = floats({1, width}, Numbers(width, 1));
    return matches(evaluate(graph, {x})[0], counting({1, width}, 2));
  }

  testing::AssertionResult is_rejected(tn_code code, Names parts) {
    parts.emplace_back("model.onnx");
    return fails([&] { load(builder_); }, code, parts);
  }

  static constexpr int64_t width = 300;
  ModelBuilder builder_;
};

TEST_F(OnnxReading, KeepsTheFormatsOwnNodesAndDimensions) {
  const Graph graph = load(builder_);
  ASSERT_EQ(graph.node_count(), 1);
  EXPECT_TRUE(graph.node(0).is("Add", "onnx"));
  EXPECT_EQ(graph.node(0)->version, 20);
  EXPECT_STREQ(graph.node(0)->name, "shift");
  EXPECT_EQ(graph.value(graph.inputs()[0]).shape_text(), "[batch,300]");
  EXPECT_EQ(graph.value(graph.outputs()[0]).shape_text(), "[batch,300]");
  EXPECT_TRUE(works(graph));
}

TEST_F(OnnxReading, RecognisesAModelByItsContent) {
  EXPECT_TRUE(works(load_model(runtime_, dir_.write("net", builder_.model().SerializeAsString()))));
}

TEST_F(OnnxReading, OnlyFloatsWithAnAxisBecomeVariables) {
  builder_.initializer("scalar", floats({}, {2}));
  builder_.initializer("axes", integers({1}));
  builder_.input("weights", {width});  // as old files do
  const Graph graph = load(builder_);
  EXPECT_EQ(graph.value(graph.find("weights"))->kind, TN_VALUE_VARIABLE);
  EXPECT_EQ(graph.value(graph.find("scalar"))->kind, TN_VALUE_CONSTANT);
  EXPECT_EQ(graph.value(graph.find("axes"))->kind, TN_VALUE_CONSTANT);
  EXPECT_EQ(graph.inputs().size(), 1);
}

TEST_F(OnnxReading, ReadsNarrowTypesFromWideFields) {
  onnx::TensorProto& bytes = builder_.initializer("bytes", integers({0, 0}));
  bytes.clear_raw_data();
  bytes.set_data_type(3);
  for (const int item : {-2, 5}) bytes.add_int32_data(item);
  onnx::TensorProto& halves = *builder_.graph().add_initializer();
  halves.set_name("half");
  halves.set_data_type(10);
  halves.add_int32_data(0xbe00);
  const Graph graph = load(builder_);
  EXPECT_THAT(graph.value(graph.find("bytes")).tensor().values<double>(), ElementsAre(-2, 5));
  EXPECT_EQ(graph.value(graph.find("half")).tensor().item(), -1.5);
}

TEST_F(OnnxReading, FindsTheModulePathThatAnExporterLeft) {
  builder_.node("Relu", {"y"}, {"a"}).set_name("/layer1/layer1.0/relu/Relu");
  set_property(builder_.node("Relu", {"y"}, {"b"}).add_metadata_props(),
               "pkg.torch.onnx.name_scopes", "['', 'net', 'net.act', 'relu_3']");
  const Graph graph = load(builder_);
  EXPECT_STREQ(or_empty(graph.node(0)->scope), "");
  EXPECT_STREQ(graph.node(1)->scope, "layer1.0.relu");
  EXPECT_STREQ(graph.node(2)->scope, "net.act");
}

TEST_F(OnnxReading, SortsALongChainThatIsBackwards) {
  constexpr int length = 20000;
  for (int link = length; link > 0; --link) {
    builder_.node("Identity", {link == 1 ? "y" : cat(link - 1)}, {cat(link)});
  }
  const Graph graph = load(builder_);
  EXPECT_EQ(graph.value(graph.node(length).output()).name(), cat(length));
}

TEST_F(OnnxReading, UnknownOpsLoadAndAreNamedTogetherWhenUsed) {
  onnx::OpsetProto& opset = *builder_.model().add_opset_import();
  opset.set_domain("com.example");
  opset.set_version(3);
  builder_.node("Twist", {"y"}, {"twisted"}).set_domain("com.example");
  builder_.node("Shout", {"twisted"}, {"z"}).add_attribute()->set_type(onnx::AttributeProto::GRAPH);
  builder_.output("z");
  const Graph graph = load(builder_);
  EXPECT_TRUE(graph.node(1).is("Twist", "com.example"));
  EXPECT_EQ(graph.node(1)->version, 3);
  EXPECT_TRUE(fails([&] { works(graph); }, TN_UNSUPPORTED, {"Twist", "Shout"}));
}

TEST_F(OnnxReading, ReadsExternalDataFromASubfolder) {
  fs::create_directory(dir_ / "parts");
  dir_.write("parts/weights.bin", make_external("parts/weights.bin"));
  EXPECT_TRUE(works(load(builder_)));
}

TEST_F(OnnxReading, ReadsExternalDataFromBeyondFourGigabytes) {
  constexpr int64_t hole = int64_t{5} << 30;
  std::ofstream(dir_ / "weights.bin", std::ios::binary).seekp(hole) << make_external("weights.bin");
  weights().mutable_external_data(1)->set_value(cat(hole + 8));
  EXPECT_TRUE(works(load(builder_)));
}

TEST_F(OnnxReading, FollowsADownloadCachesLinks) {
  const ScratchDir blobs;
  fs::create_symlink(blobs.write("1", make_external("weights.bin")), dir_ / "weights.bin");
  fs::create_symlink(blobs.write("2", builder_.model().SerializeAsString()), dir_ / "model.onnx");
  EXPECT_TRUE(works(load_model(runtime_, dir_ / "model.onnx")));
}

TEST_F(OnnxReading, ReadsNoWeightsFromOutsideTheModelsFolder) {
  const ScratchDir elsewhere;
  const fs::path outside = elsewhere.write("weights.bin", make_external(""));
  fs::create_symlink(outside, dir_ / "link.bin");
  for (const fs::path& location : {outside, fs::relative(outside, dir_.path()), {"link.bin"}}) {
    weights().mutable_external_data(0)->set_value(location);
    EXPECT_TRUE(is_rejected(TN_INVALID, {"outside the model's folder"})) << location;
  }
}

TEST_F(OnnxReading, NamesAMissingOrShortWeightsFile) {
  const std::string contents = make_external("weights.bin");
  EXPECT_TRUE(is_rejected(TN_IO, {"weights.bin", "No such file"}));
  dir_.write("weights.bin", contents.substr(0, 100));
  EXPECT_TRUE(is_rejected(TN_INVALID, {"weights.bin", "truncated", "100 bytes"}));
  weights().mutable_external_data(1)->set_value("18446744073709551615");
  EXPECT_TRUE(is_rejected(TN_INVALID, {"weights.bin", "truncated"}));
  weights().mutable_external_data(1)->set_value("-8");
  EXPECT_TRUE(is_rejected(TN_INVALID, {"offset", "\"-8\""}));
}

TEST_F(OnnxReading, NamesAFileThatIsNoModel) {
  EXPECT_TRUE(
      fails([&] { load_model(runtime_, dir_ / "no.onnx"); }, TN_IO, {"no.onnx", "No such file"}));
  EXPECT_TRUE(fails([&] { load(""); }, TN_INVALID, {"model.onnx", "empty"}));
  EXPECT_TRUE(fails([&] { load("<!DOCTYPE html>"); }, TN_INVALID, {"not an ONNX model"}));
  EXPECT_TRUE(fails([&] { load("version https://git-lfs.github.com/spec/v1\n"); }, TN_INVALID,
                    {"git lfs pull"}));
}

TEST_F(OnnxReading, AFileCutOffAnywhereIsCalledTruncated) {
  const std::string bytes = builder_.model().SerializeAsString();
  for (size_t size = 1; size < bytes.size(); ++size) {
    ASSERT_TRUE(
        fails([&] { load(bytes.substr(0, size)); }, TN_INVALID, {"model.onnx", "truncated"}))
        << size;
  }
}

TEST_F(OnnxReading, AnyDamagedByteGivesAGraphOrAMessage) {
  const std::string bytes = builder_.model().SerializeAsString();
  for (size_t place = 0; place < bytes.size(); ++place) {
    std::string damaged = bytes;
    damaged[place] = static_cast<char>(~damaged[place]);
    try {
      load(damaged);
    } catch (const Error& error) {
      ASSERT_NE(error.code(), TN_INTERNAL) << error.what();
      ASSERT_THAT(error.what(), testing::HasSubstr("model.onnx"));
    }
  }
}

TEST_F(OnnxReading, RejectsDataThatDoesNotFitItsShape) {
  weights().set_dims(0, width + 1);
  EXPECT_TRUE(is_rejected(TN_INVALID, {"\"weights\"", "1204 bytes", "1200"}));
  weights().clear_raw_data();
  weights().set_dims(0, int64_t{1} << 50);
  EXPECT_TRUE(is_rejected(TN_INVALID, {"\"weights\"", "elements"}));
  weights().add_dims(4096);
  EXPECT_TRUE(is_rejected(TN_INVALID, {"too large"}));
  weights().set_dims(0, -1);
  EXPECT_TRUE(is_rejected(TN_INVALID, {"negative"}));
}

TEST_F(OnnxReading, RefusesElementTypesThatItLacks) {
  weights().set_data_type(14);
  EXPECT_TRUE(is_rejected(TN_UNSUPPORTED, {"\"weights\"", "complex"}));
}

TEST_F(OnnxReading, TrainingWarnsOfFreshWeightsThatWereMerged) {
  ModelBuilder builder;
  builder.input("x", {-1, 2});
  builder.initializer("first.scale", floats({2}, {1, 1}));
  builder.initializer("bias", floats({2}, {0, 0}));
  builder.node("Identity", {"first.scale"}, {"second.scale"});
  builder.node("Mul", {"x", "first.scale"}, {"a"});
  builder.node("Add", {"a", "bias"}, {"b"});
  builder.node("Mul", {"b", "second.scale"}, {"y"});
  builder.output("y");
  const Dataset rows =
      dataset_of(runtime_, Dict::of("x", counting({1, 2}), "labels", counting({1, 2})));
  testing::internal::CaptureStderr();
  Trainer(load(builder), Dict::of("steps", 1)).fit(rows);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr("share each of \"first.scale\", which"));
}

TEST_F(OnnxReading, RejectsACycle) {
  builder_.node("Relu", {"b"}, {"a"}).set_name("first");
  builder_.node("Relu", {"a"}, {"b"});
  EXPECT_TRUE(is_rejected(TN_INVALID, {"cycle", "\"first\""}));
}

TEST_F(OnnxReading, RejectsValuesThatAreNotDefined) {
  builder_.output("lost");
  EXPECT_TRUE(is_rejected(TN_INVALID, {"output \"lost\"", "not defined"}));
  builder_.node("Relu", {"ghost"}, {"lost"});
  EXPECT_TRUE(is_rejected(TN_INVALID, {"Relu", "\"ghost\"", "not defined"}));
}

TEST_F(OnnxReading, RejectsAValueThatIsDefinedTwice) {
  builder_.node("Relu", {"x"}, {"y"});
  EXPECT_TRUE(is_rejected(TN_INVALID, {"\"y\"", "twice"}));
}

}  // namespace
}  // namespace tenon::test
