// Small ONNX models, written through the schema, and a fixture that imports them.
#pragma once

#include <gmock/gmock.h>
#include <tenon_onnx.pb.h>

#include <tenon/model.hpp>

#include "support/failure.hpp"
#include "support/scratch_dir.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

using Names = std::vector<std::string>;
using Numbers = std::vector<double>;

class ModelBuilder {
 public:
  explicit ModelBuilder(int64_t opset = 20);

  onnx::ModelProto& model() { return model_; }
  onnx::GraphProto& graph() { return *model_.mutable_graph(); }

  /// float32; an extent of -1 is the dimension "batch".
  void input(const std::string& name, const Shape& shape);
  /// Of no declared type, or else as input() has it.
  void output(const std::string& name);
  void output(const std::string& name, const Shape& shape);
  onnx::TensorProto& initializer(const std::string& name, const Tensor& data);
  /// Attributes may be integers, floats, text and lists of integers.
  onnx::NodeProto& node(const std::string& op, const Names& inputs, const Names& outputs,
                        const Dict& attrs = {});

 private:
  onnx::ModelProto model_;
};

void set_property(onnx::Property* property, const std::string& key, const std::string& value);

/// The outputs as row-major data, computed op by op on the reference backend.
Tensors evaluate(const Graph& graph, const Tensors& inputs = {});

/// Of one type and shape, with elements within a relative `tolerance`; NaN matches NaN.
testing::AssertionResult matches(const Tensor& found, const Tensor& expected,
                                 double tolerance = 1e-5);

class OnnxTest : public testing::Test {
 protected:
  Tensor floats(const Shape& shape, const Numbers& values) const;
  /// first, first + 1...
  Tensor counting(const Shape& shape, double first = 1) const;
  Tensor integers(const Shape& values) const;
  Tensor integers(const Shape& shape, const Shape& values) const;

  /// Writes model.onnx and loads it.
  Graph load(ModelBuilder& builder) const;
  Graph load(const std::string& bytes) const;

  Runtime runtime_ = make_runtime();
  ScratchDir dir_;
};

}  // namespace tenon::test
