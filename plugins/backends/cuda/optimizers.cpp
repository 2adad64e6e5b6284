#include "kernels/optimizers.hpp"

#include "families.hpp"

namespace tenon::cuda {
namespace {

bool accepts_optimizer(const Graph& graph, const Node& node) {
  return is_float_op(graph, node, "sgd", {"momentum", "weight_decay"}) ||
         is_float_op(graph, node, "adam",
                     {"beta1", "beta2", "epsilon", "weight_decay", "decoupled"});
}

void prepare_optimizer(const Libraries& /*libraries*/, const Group& group, DeviceKernel& kernel) {
  const Dict attrs = group.node().attrs();
  const auto update = [count = element_count(group.output().shape()),
                       decay = attrs.at<float>("weight_decay")](const Operands& at) {
    return Update{count, at.in(0), at.in(1), at.in(2), at.out(0), decay};
  };
  kernel.may_overwrite(0, 0);
  if (group.node().is("sgd")) {
    const bool has_velocity = kernel.has(3);
    if (has_velocity) kernel.may_overwrite(1, 3);
    kernel.body = [=, momentum = attrs.at<float>("momentum")](const Operands& at) {
      at.run(Sgd{update(at), at.in(3), has_velocity ? at.out(1) : nullptr, momentum});
    };
    return;
  }
  kernel.may_overwrite(1, 4);
  kernel.may_overwrite(2, 5);
  kernel.body = [update, beta1 = attrs.at<double>("beta1"), beta2 = attrs.at<double>("beta2"),
                 epsilon = attrs.at<float>("epsilon"),
                 is_decoupled = attrs.at<bool>("decoupled")](const Operands& at) {
    at.run(Adam{update(at), at.in<int64_t>(3), at.in(4), at.in(5), at.out(1), at.out(2), beta1,
                beta2, epsilon, is_decoupled});
  };
}

}  // namespace

const Family optimizer_family{accepts_optimizer, prepare_optimizer};

}  // namespace tenon::cuda
