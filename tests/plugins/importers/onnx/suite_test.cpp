// Every case of ONNX's own test suite, but for those in suite_exceptions.txt.
#include <fstream>
#include <map>

#include "directional_check.hpp"
#include "model_builder.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

/// From a case's name to the heading that it stands under.
std::map<std::string, std::string> read_exceptions() {
  std::map<std::string, std::string> exceptions;
  std::ifstream file(TENON_ONNX_EXCEPTIONS);
  std::string heading;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('[')) heading = line;
    if (line.starts_with("test_")) exceptions[line] = heading;
  }
  return exceptions;
}

/// These floating-point inputs get no gradient: batch norm's statistics, and what decides a shape.
bool is_setting(std::string_view name) {
  constexpr std::string_view settings[] = {"mean", "var", "scales", "roi", "depth", "limit"};
  return std::ranges::find(settings, name) != std::end(settings);
}

class OnnxSuite : public OnnxTest {
 protected:
  void SetUp() override {
    runtime_.set_option("log_level", "error");  // many cases fall back to the reference backend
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

  /// Calls `check` with each case's folder, and the heading that it is listed under, if any.
  void for_each_case(const std::function<void(const fs::path&, const std::string&)>& check) const {
    auto exceptions = read_exceptions();
    for (const char* group : {"node", "pytorch-converted", "pytorch-operator", "simple"}) {
      for (const fs::path& folder : fs::directory_iterator(fs::path(TENON_ONNX_TESTDATA) / group)) {
        try {
          check(folder, exceptions[folder.filename()]);
        } catch (const Error& error) {
          ADD_FAILURE() << folder.filename() << " fails: " << error.what();
        }
      }
    }
  }

  std::pair<Graph, Tensors> load_case(const fs::path& folder) const {
    const Graph graph = load_model(runtime_, folder / "model.onnx");
    return {graph, read_tensors(folder, "input_", graph.inputs().size())};
  }
};

TEST_F(OnnxSuite, EveryCaseGivesItsOutputsOrIsListed) {
  int right = 0;
  for_each_case([&](const fs::path& folder, const std::string& listed) {
    if (listed == "[skipped]") return;
    if (listed == "[refused]") {
      EXPECT_TRUE(fails([&] { std::apply(evaluate, load_case(folder)); }, TN_UNSUPPORTED, {}))
          << folder.filename();
      return;
    }
    const Tensors found = std::apply(evaluate, load_case(folder));
    const Tensors expected = read_tensors(folder, "output_", found.size());
    for (size_t index = 0; index < found.size(); ++index) {
      const double tolerance = size_of(found[index].dtype()) < 4 ? 1e-2 : 1e-3;
      EXPECT_TRUE(matches(found[index], expected[index], tolerance))
          << folder.filename() << ", output " << index;
    }
    ++right;
  });
  RecordProperty("cases", right);
  EXPECT_GE(right, 950);
}

TEST_F(OnnxSuite, EveryGradientIsWhatFiniteDifferencesGive) {
  int checked = 0;
  for_each_case([&](const fs::path& folder, const std::string& listed) {
    if (!listed.empty()) return;
    const auto [graph, inputs] = load_case(folder);
    std::vector<size_t> places;
    for (size_t place = 0; place < inputs.size(); ++place) {
      const Tensor& input = inputs[place];
      if (is_floating(input.dtype()) && size_of(input.dtype()) >= 4 && input.size() > 0 &&
          !is_setting(graph.value(graph.inputs()[place])->name)) {
        places.push_back(place);
      }
    }
    if (places.empty()) return;
    EXPECT_TRUE(has_right_gradients(graph, inputs, places)) << folder.filename();
    ++checked;
  });
  RecordProperty("cases", checked);
  EXPECT_GE(checked, 800);
}

}  // namespace
}  // namespace tenon::test
