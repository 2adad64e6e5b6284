// TensorFlow graphs in the text format, and a fixture that imports and runs them.
#pragma once

#include <gmock/gmock.h>

#include <tenon/model.hpp>

#include "ops/harness.hpp"
#include "support/failure.hpp"
#include "support/scratch_dir.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

using Names = std::vector<std::string>;
using Numbers = std::vector<double>;

/// As in attr("axis", "i: 1").
std::string attr(const std::string& key, const std::string& value);
std::string list_attr(const std::string& key, const Shape& items);
std::string function_attr(const std::string& key, const std::string& name);
std::string shape_text(const Shape& shape);

std::string node(const std::string& name, const std::string& op, const Names& inputs,
                 const std::string& attrs = "");
std::string placeholder(const std::string& name, const Shape& shape, const char* type = "DT_FLOAT");
std::string floats(const std::string& name, const Shape& shape, const Numbers& values,
                   const Names& inputs = {});
std::string ints(const std::string& name, const Shape& shape, const Shape& values,
                 const Names& inputs = {});
/// An entry of a graph's library, from nodes as above.
std::string function(const std::string& name, const Names& arguments, std::string nodes,
                     const Names& results);

/// sin(1), sin(2)...
Numbers waves(int64_t count);

testing::AssertionResult holds(const Tensor& found, const Shape& shape, const Numbers& values);

class TensorFlowTest : public testing::Test {
 protected:
  Graph load(const std::string& text) const {
    return load_model(runtime_, dir_.write("model.pbtxt", text + " versions { producer: 27 }"));
  }
  /// Saved as ONNX and loaded again.
  Graph saved(const Graph& graph, const std::string& exporter = {}) const {
    save_model(graph, dir_ / "saved.onnx", exporter);
    return load_model(runtime_, dir_ / "saved.onnx");
  }
  Tensor tensor(const Shape& shape, const Numbers& values, DType dtype = DType::float32) const {
    return Tensor::from(runtime_, shape, values, dtype);
  }
  /// 0, 1, 2...
  Tensor counting(const Shape& shape) const;
  static Tensor fetch(const Graph& graph, const std::string& name, const Dict& inputs = {}) {
    return Session(graph.select({name})).run(inputs).at<Tensor>(name.c_str());
  }
  /// Of "y", against finite differences, with an item of `inputs` for each placeholder. They are
  /// float64, so the graph can have no floating-point constant.
  void expect_gradients(const std::string& text, std::vector<Input> inputs) const;

  Runtime runtime_ = make_runtime();
  ScratchDir dir_;
};

}  // namespace tenon::test
