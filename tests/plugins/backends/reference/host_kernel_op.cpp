// An op that no backend knows, with a host kernel of its own.
#include <tenon/plugin/op.hpp>

using namespace tenon;

namespace {

/// Of inputs 0 and 2; input 1 is to be left out.
void compute(const Call& call, std::span<const Tensor> outputs) {
  require(!call.has(1), "input 1 was not left out");
  const auto weight = call.attr<float>("weight");
  for (int64_t index = 0; index < call[0].size(); ++index) {
    const float a = call[0].data<float>()[index];
    const float b = call[2].data<float>()[index];
    require(a >= 0, "it met the negative number ", a);
    outputs[0].mutable_data<float>()[index] = a + weight * b;
    outputs[1].mutable_data<float>()[index] = a - weight * b;
  }
}

}  // namespace

TENON_PLUGIN("host_kernel_op", "1.0", registrar) {
  add_op(registrar, {.domain = "test",
                     .name = "butterfly",
                     .shape =
                         [](const Call& call) {
                           return Tensors{like(call[0]), like(call[0])};
                         },
                     .compute = compute});
}
