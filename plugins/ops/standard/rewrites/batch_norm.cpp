// The gradient of an activation needs only to know where its input lay. After a batch norm that can
// be told again from the norm's own input, which its backward pass reads anyway: a backend that
// fuses the three reads one tensor less, and a memory budget need not hold the activation then.
#include "standard.hpp"

namespace tenon::standard {
namespace {

Results from_the_norms_input(const Call& call) {
  const Call activation = origin_of(call[1]);
  const bool is_relu = call.is("relu_backward");
  if (!activation.is(is_relu ? "relu" : "clamp")) return {};
  const auto agrees = [&](const char* bound) {
    return call.attr<double>(bound) == activation.attr<double>(bound);
  };
  const Call norm = origin_of(activation[0]);
  if (!norm.is("batch_norm_training") || !(is_relu || (agrees("min") && agrees("max")))) return {};

  const auto epsilon = norm.attr<double>("epsilon");
  const Tensors forward =
      batch_norm_training(norm[0], norm[1], norm[2], epsilon);  // merged with the first
  const Tensor again =
      batch_norm_inference(norm[0], norm[1], norm[2], forward[1], forward[2], epsilon);
  return issue(call.get()->op->name, {call[0], again}, call.attrs());
}

}  // namespace

void add_batch_norm_rewrites(const Registrar& registrar) {
  add_rewrite(registrar, "relu_backward", from_the_norms_input);
  add_rewrite(registrar, "clamp_backward", from_the_norms_input);
}

}  // namespace tenon::standard
