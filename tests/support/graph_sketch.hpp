// Graphs of ONNX's ops, written by the names of their values.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::test {

class GraphSketch {
 public:
  explicit GraphSketch(RuntimeRef runtime) : graph(runtime) {}

  /// float32; an extent of -1 is the dimension "batch".
  GraphSketch& input(const std::string& name, const Shape& shape) {
    ValueType type{DType::float32, true, shape};
    for (const int64_t extent : shape) type.dim_names.emplace_back(extent < 0 ? "batch" : "");
    graph.add_input(name, type);
    return *this;
  }
  GraphSketch& weight(const std::string& name, const Tensor& data) {
    graph.add_variable(Tensor::variable(name, data));
    return *this;
  }
  GraphSketch& constant(const std::string& name, const Tensor& data) {
    graph.add_constant(name, data);
    return *this;
  }

  /// The node is named "/" and its result.
  GraphSketch& node(const std::string& result, const std::string& op,
                    const std::vector<std::string>& inputs, const Dict& attrs = {}) {
    NodeSpec spec{.domain = "onnx", .op = op, .version = 20, .name = "/" + result, .attrs = attrs};
    for (const std::string& name : inputs) spec.inputs.push_back(graph.find(name));
    spec.outputs = {graph.add_result(result)};
    graph.add_node(spec);
    return *this;
  }

  Graph output(const std::string& name) {
    graph.add_output(name, graph.find(name));
    return graph;
  }

  Graph graph;
};

}  // namespace tenon::test
