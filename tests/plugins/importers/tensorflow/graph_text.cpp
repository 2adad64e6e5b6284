#include "graph_text.hpp"

#include <cmath>
#include <numeric>

namespace tenon::test {
namespace {

template <class Values>
std::string constant(const std::string& name, const char* type, const char* field,
                     const Shape& shape, const Values& values, const Names& inputs) {
  return node(name, "Const", inputs,
              attr("value", cat("tensor { dtype: ", type, " tensor_shape ", shape_text(shape),
                                field, values, " }")));
}

}  // namespace

std::string attr(const std::string& key, const std::string& value) {
  return cat(" attr { key: ", quote(key), " value { ", value, " } }");
}

std::string list_attr(const std::string& key, const Shape& items) {
  return attr(key, cat("list { i: ", items, " }"));
}

std::string function_attr(const std::string& key, const std::string& name) {
  return attr(key, cat("func { name: ", quote(name), " }"));
}

std::string shape_text(const Shape& shape) {
  std::string text = "{";
  for (const int64_t extent : shape) text += cat(" dim { size: ", extent, " }");
  return text + " }";
}

std::string node(const std::string& name, const std::string& op, const Names& inputs,
                 const std::string& attrs) {
  std::string text = cat("node { name: ", quote(name), " op: ", quote(op));
  for (const std::string& input : inputs) text += " input: " + quote(input);
  return text + attrs + " }\n";
}

std::string placeholder(const std::string& name, const Shape& shape, const char* type) {
  return node(name, "Placeholder", {},
              attr("dtype", cat("type: ", type)) + attr("shape", "shape " + shape_text(shape)));
}

std::string floats(const std::string& name, const Shape& shape, const Numbers& values,
                   const Names& inputs) {
  return constant(name, "DT_FLOAT", " float_val: ", shape, values, inputs);
}

std::string ints(const std::string& name, const Shape& shape, const Shape& values,
                 const Names& inputs) {
  return constant(name, "DT_INT32", " int_val: ", shape, values, inputs);
}

std::string function(const std::string& name, const Names& arguments, std::string nodes,
                     const Names& results) {
  for (size_t place = 0; (place = nodes.find("node {", place)) != std::string::npos;)
    nodes.insert(place += 4, "_def");
  std::string signature = "name: " + quote(name);
  for (const std::string& argument : arguments)
    signature += cat(" input_arg { name: ", quote(argument), " }");
  for (size_t index = 0; index < results.size(); ++index) {
    signature += cat(" output_arg { name: \"out", index, "\" }");
    nodes += cat("ret { key: \"out", index, "\" value: ", quote(results[index]), " }\n");
  }
  return cat("function { signature { ", signature, " }\n", nodes, "}\n");
}

Numbers waves(int64_t count) {
  Numbers values;
  while (std::ssize(values) < count) values.push_back(std::sin(values.size() + 1));
  return values;
}

testing::AssertionResult holds(const Tensor& found, const Shape& shape, const Numbers& values) {
  const auto near = [](double a, double b) {
    return std::abs(a - b) <= 1e-4 * std::max(1.0, std::abs(b));
  };
  if (found.shape() == shape && std::ranges::equal(found.values<double>(), values, near))
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << cat("found ", found, found.values<double>(), ", not ", shape, values);
}

Tensor TensorFlowTest::counting(const Shape& shape) const {
  Numbers values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return tensor(shape, values);
}

void TensorFlowTest::expect_gradients(const std::string& text, std::vector<Input> inputs) const {
  const Graph graph = load_model(runtime_on(), dir_.write("model.pbtxt", text)).select({"y"});
  expect_gradients_match({"y", std::move(inputs), [&](In x) { return graph.replay(x); }});
}

}  // namespace tenon::test
