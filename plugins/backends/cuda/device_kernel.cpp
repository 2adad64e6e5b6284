#include "device_kernel.hpp"

namespace tenon::cuda {

Fault* Operands::fault() const {
  return kernel_.complaint_ ? kernel_.device_.inspect(stream(), kernel_.complaint_) : nullptr;
}

DeviceKernel::DeviceKernel(Device& device, std::string title) : device_(device) {
  name = std::move(title);
  is_infallible = true;
}

DeviceKernel::DeviceKernel(Device& device, const Group& group) : DeviceKernel(device, "") {
  for (const NodeId node : group.nodes()) {
    name += cat(name.empty() ? "" : "+", group.graph().node(node).op());
    flops += static_cast<double>(element_count(group.output().shape()));
  }
  for (size_t index = 0; index < group.inputs().size(); ++index)
    inputs.push_back(Layout::row_major(group.input(index).dtype(), group.input(index).shape()));
  for (size_t index = 0; index < group.outputs().size(); ++index)
    outputs.push_back(
        {Layout::row_major(group.output(index).dtype(), group.output(index).shape())});
  for (const ValueId value : group.node().inputs()) places_.push_back(group.input_index(value));
}

void DeviceKernel::inspects(std::string noun, std::string range) {
  complaint_ = std::make_shared<Complaint>(Complaint{std::move(noun), std::move(range)});
  is_infallible = false;
}

void DeviceKernel::launch(const Launch& launch) {
  const auto is_empty = [](const Result& result) { return result.layout.bytes == 0; };
  if (!outputs.empty() && std::ranges::all_of(outputs, is_empty)) return;
  device_.bind();
  body(Operands(*this, launch));
}

bool is_float_op(const Graph& graph, const Node& node, std::string_view op,
                 std::initializer_list<std::string_view> attributes) {
  return node.is(op) && node.attrs().only(attributes) &&
         operand(graph, node, 0).dtype() == DType::float32;
}

Type type_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return Type::boolean;
    case DType::int8: return Type::int8;
    case DType::int16: return Type::int16;
    case DType::int32: return Type::int32;
    case DType::int64: return Type::int64;
    case DType::uint8: return Type::uint8;
    case DType::uint16: return Type::uint16;
    case DType::uint32: return Type::uint32;
    case DType::uint64: return Type::uint64;
    case DType::float16: return Type::float16;
    case DType::bfloat16: return Type::bfloat16;
    case DType::float32: return Type::float32;
    case DType::float64: return Type::float64;
    default: fail(TN_UNSUPPORTED, "no kernel takes ", dtype);
  }
}

}  // namespace tenon::cuda
