#include "surgery/probe.hpp"

#include "graph/usual_inputs.hpp"

namespace tenon::core {
namespace {

int64_t guessed_extent(const Value& input, size_t axis) {
  constexpr int64_t rows = 2;
  constexpr int64_t colours = 3;
  constexpr int64_t pixels = 224;
  constexpr int64_t tokens = 16;
  if (axis == 0) return rows;
  if (is_past(input.name())) return 0;
  if (input->rank != 4) return tokens;
  return axis == 1 && input.shape()[3] < 0 ? colours : pixels;
}

}  // namespace

std::string node_text(const Graph& graph, NodeId id) {
  const Node node = graph.node(id);
  return cat("node ", *node->name ? quote(node->name) : cat(id), " (", node.op(), ')');
}

std::vector<Shape> example_shapes(const Graph& model, const Dict& sizes) {
  const Shape row = sizes.at<Shape>("input_shape", {});
  std::vector<Shape> shapes;
  for (const ValueId id : model.inputs()) {
    const Value input = model.value(id);
    require((input->rank >= 0 || !row.empty()) && input.dtype() != DType::unknown, "input ",
            quote(input.name()), " does not declare its type and its rank");
    Shape shape = input->rank < 0 ? Shape(row.size() + 1, -1) : to_shape(input.shape());
    // The data may yet be transposed for the model, and then says nothing of this axis or that.
    const bool follows_data =
        !is_past(input.name()) && shape.size() == row.size() + 1 &&
        std::equal(row.begin(), row.end(), shape.begin() + 1, [](int64_t found, int64_t declared) {
          return declared < 0 || declared == found;
        });
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] < 0)
        shape[axis] = axis > 0 && follows_data ? row[axis - 1] : guessed_extent(input, axis);
    }
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

Probe::Probe(const Graph& model, const std::vector<Shape>& input_shapes)
    : model_(model),
      inference_(model.runtime(), sized<tn_mode>()),
      simplifier_(model.runtime(), Simplifier::Rewriting::off) {
  for (ValueId id = 0; id < model.value_count(); ++id) values_.push_back(model.value(id).tensor());
  for (size_t index = 0; index < input_shapes.size(); ++index) {
    const ValueId id = model.inputs()[index];
    values_[id] = simplifier_.add_input(
        "", Tensor::placeholder(model.runtime(), model.value(id).dtype(), input_shapes[index]));
  }
}

Tensors Probe::operands(NodeId id) const {
  Tensors inputs;
  for (const ValueId input : model_.node(id).inputs())
    inputs.push_back(input == TN_NONE ? Tensor() : values_[input]);
  return inputs;
}

void Probe::issue(NodeId id, const Tensors& inputs, const Dict& attrs) {
  const Node node = model_.node(id);
  Tensors outputs(node->output_count);
  in_context(node_text(model_, id), [&] {
    const tn_op& op = find_op(model_.runtime(), node->op, node->domain, node->version);
    const tn_call call{sizeof call, model_.runtime().get(), &op,           node->version,
                       attrs.get(), handles(inputs),        inputs.size(), outputs.size()};
    check(tn_apply(&call, out_handles(outputs)));
  });
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (node.output(index) != TN_NONE) values_[node.output(index)] = std::move(outputs[index]);
  }
}

}  // namespace tenon::core
