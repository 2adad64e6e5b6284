// The cases of ONNX's own test suite whose ops and types the importer claims.
#include <set>
#include <tenon/builder.hpp>

#include "common/onnx/conventions.hpp"
#include "model_builder.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

/// These use only known ops, but in a way that must be refused.
const std::set<std::string> refused_cases{"test_batchnorm_epsilon_training_mode",
                                          "test_batchnorm_example_training_mode",
                                          "test_scatter_elements_with_reduction_max",
                                          "test_scatter_elements_with_reduction_min",
                                          "test_scatternd_max",
                                          "test_scatternd_min",
                                          "test_scatternd_multiply"};

/// The outputs of these come from one particular random generator.
bool is_random(const std::string& name) { return name.starts_with("test_training_dropout"); }

/// The files of these call their bfloat16 numbers uint16.
bool is_mistyped(const std::string& name) { return name.find("BFLOAT16") != std::string::npos; }

class OnnxSuite : public OnnxTest {
 protected:
  void SetUp() override {
    if (!fs::exists(TENON_ONNX_TESTDATA)) {
      GTEST_SKIP() << "install libonnx-testdata to have " TENON_ONNX_TESTDATA;
    }
  }

  /// A tensor's file is read as the initializer of a model that gives it as its output.
  Tensor read_tensor(const fs::path& path) const {
    ModelBuilder builder;
    onnx::TensorProto& tensor = *builder.graph().add_initializer();
    EXPECT_TRUE(tensor.ParseFromString(read_file(path))) << path;
    tensor.set_name("tensor");
    builder.output("tensor");
    // The tensor may be mapped, so the next file must not be written over this one.
    Tensor data = evaluate(load(builder))[0];
    fs::remove(dir_ / "model.onnx");
    return data;
  }

  Tensors read_tensors(const fs::path& folder, const char* prefix, size_t count) const {
    Tensors tensors;
    while (tensors.size() < count) {
      tensors.push_back(
          read_tensor(folder / "test_data_set_0" / cat(prefix, tensors.size(), ".pb")));
    }
    return tensors;
  }

  /// Empty if the model has a type or an op that Tenon does not know.
  Graph load_if_claimed(const fs::path& path) const {
    try {
      Graph graph = load_model(runtime_, path);
      for (NodeId id = 0; id < graph.node_count(); ++id) {
        const Node node = graph.node(id);
        find_op(runtime_, node->op, node->domain, node->version);
      }
      // The files for optionals are not tensors.
      return graph.metadata().has(onnx::keys::optionals) ? Graph() : graph;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), TN_UNSUPPORTED) << error.what();
      return {};
    }
  }

  void check_case(const fs::path& folder, const Graph& graph) const {
    const Tensors inputs = read_tensors(folder, "input_", graph.inputs().size());
    if (refused_cases.contains(folder.filename())) {
      EXPECT_TRUE(fails([&] { evaluate(graph, inputs); }, TN_UNSUPPORTED, {}));
      return;
    }
    const Tensors expected = read_tensors(folder, "output_", graph.outputs().size());
    const Tensors found = evaluate(graph, inputs);
    for (size_t index = 0; index < found.size(); ++index) {
      const double tolerance = size_of(found[index].dtype()) < 4 ? 1e-2 : 1e-3;
      EXPECT_TRUE(matches(found[index], expected[index], tolerance)) << "output " << index;
    }
  }

  void check_folder(const char* name, int least_claimed) const {
    int claimed = 0;
    for (const fs::path& folder : fs::directory_iterator(fs::path(TENON_ONNX_TESTDATA) / name)) {
      if (is_random(folder.filename()) || is_mistyped(folder.filename())) continue;
      SCOPED_TRACE(folder.filename().native());
      const Graph graph = load_if_claimed(folder / "model.onnx");
      if (!graph) continue;
      ++claimed;
      EXPECT_NO_THROW(check_case(folder, graph));
    }
    EXPECT_GE(claimed, least_claimed) << name;
  }
};

TEST_F(OnnxSuite, SingleNodesGiveTheExpectedOutputs) { check_folder("node", 650); }

TEST_F(OnnxSuite, ExportedModelsGiveTheExpectedOutputs) {
  check_folder("pytorch-converted", 82);
  check_folder("pytorch-operator", 35);
  check_folder("simple", 7);
}

}  // namespace
}  // namespace tenon::test
