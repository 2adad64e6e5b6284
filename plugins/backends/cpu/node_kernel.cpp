#include "node_kernel.hpp"

namespace tenon::cpu {

NodeKernel::NodeKernel(const Machine& machine, const Group& group) : machine_(machine) {
  name = group.node().op();
  for (const ValueId value : group.node().inputs()) places_.push_back(group.input_index(value));
  for (size_t index = 0; index < group.inputs().size(); ++index) {
    const Value input = group.input(index);
    shapes_.push_back(to_shape(input.shape()));
    inputs.push_back(Layout::row_major(input.dtype(), input.shape()));
  }
  for (size_t index = 0; index < group.outputs().size(); ++index) {
    const Value output = group.output(index);
    outputs.push_back({Layout::row_major(output.dtype(), output.shape())});
  }
}

void NodeKernel::accept_strides(const Group& group, size_t operand) {
  if (Layout offered = group.offered(place(operand)); !offered.tag) {
    layout(operand) = std::move(offered);
  }
}

int64_t axis_of(const Group& group) {
  return normalize_axis(group.node().attrs().at<int64_t>("axis"),
                        std::ssize(group.input(0).shape()));
}

}  // namespace tenon::cpu
