#include "spelled_batch_norm.hpp"

#include "conventions.hpp"

namespace tenon::tensorflow {
namespace {

/// Looks back from values. TN_NONE leads to TN_NONE, so that a pattern is checked once, at its end.
class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph) {}

  /// An operand of the node that gives `id`, if that has this op.
  ValueId operand(ValueId id, std::string_view op, size_t index) const {
    if (id == TN_NONE || graph_.value(id)->producer == TN_NONE) return TN_NONE;
    const Node node = graph_.node(graph_.value(id)->producer);
    return node.is(op, domain) || (op == "AddV2" && node.is("Add", domain)) ? node.input(index)
                                                                            : TN_NONE;
  }

  /// The variable or constant that `id` is read from; else an empty tensor.
  Tensor stored(ValueId id) const {
    while (id != TN_NONE && !graph_.value(id).tensor())
      id = std::min(operand(id, "Identity", 0), operand(id, "ReadVariableOp", 0));
    return id == TN_NONE ? Tensor() : graph_.value(id).tensor();
  }

 private:
  const Graph& graph_;
};

}  // namespace

void recognise_batch_norm(const Graph& graph, NodeSpec& sum) {
  if ((sum.op != "AddV2" && sum.op != "Add") || sum.inputs.size() != 2) return;
  const Matcher find(graph);
  const ValueId x = find.operand(sum.inputs[0], "Mul", 0);
  const ValueId factor = find.operand(sum.inputs[0], "Mul", 1);
  const ValueId scale = find.operand(factor, "Mul", 1);
  const ValueId root = scale == TN_NONE ? factor : find.operand(factor, "Mul", 0);
  const ValueId widened = find.operand(root, "Rsqrt", 0);
  const ValueId variance = find.operand(widened, "AddV2", 0);
  const Tensor epsilon = find.stored(find.operand(widened, "AddV2", 1));

  // Without an offset, the second term is -mean * factor.
  const ValueId offset = find.operand(sum.inputs[1], "Sub", 0);
  const ValueId shift = offset == TN_NONE ? sum.inputs[1] : find.operand(sum.inputs[1], "Sub", 1);
  ValueId mean = find.operand(shift, "Mul", 0);
  if (offset == TN_NONE) mean = find.operand(mean, "Neg", 0);

  const Tensor variances = find.stored(variance);
  if (!variances || variances.rank() != 1 || !epsilon || epsilon.rank() != 0 || mean == TN_NONE ||
      find.operand(shift, "Mul", 1) != factor)
    return;
  for (const ValueId id : {scale, offset, mean}) {
    const Tensor tensor = find.stored(id);
    if (id != TN_NONE && (!tensor || tensor.shape() != variances.shape())) return;
  }
  sum.op = spelled_batch_norm_op;
  sum.inputs = {x, scale, offset, mean, variance};
  sum.attrs = Dict::of("epsilon", epsilon.item());
}

}  // namespace tenon::tensorflow
