#include "spatial/conv/convolution.hpp"

#include "fusion.hpp"
#include "spatial/conv/direct.hpp"
#include "spatial/conv/onednn.hpp"
#include "spatial/conv/winograd.hpp"

namespace tenon::cpu::spatial {
namespace {

enum class Method { none, winograd, direct, onednn };

Method choose_method(const Machine& machine, const Convolution& conv) {
  if (suits_winograd(machine, conv)) return Method::winograd;
  if (suits_direct(machine, conv)) return Method::direct;
  if (suits_onednn(machine, conv)) return Method::onednn;
  return can_run_direct(machine, conv) ? Method::direct : Method::none;
}

}  // namespace

Convolution::Convolution(const Graph& graph, const Node& node)
    : window(Window::from(node.attrs())), groups(node.attrs().at<int64_t>("groups")) {
  const auto operand = [&](ValueId value) {
    return Operand{value, to_shape(graph.value(value).shape())};
  };
  const Operand first = operand(node.input(0));
  const Operand second = operand(node.input(1));
  const Operand result = operand(node.output());
  if (node.is("conv")) {
    std::tie(pass, x, weights, y) = std::tuple(Pass::forward, first, second, result);
    bias = node.input(2);
  } else if (node.is("conv_backward_data")) {
    std::tie(pass, y, weights, x) = std::tuple(Pass::backward_data, first, second, result);
  } else {
    std::tie(pass, y, x, weights) = std::tuple(Pass::backward_weights, first, second, result);
  }
}

double Convolution::flops() const {
  const int64_t each = element_count(ShapeView(weights.shape).subspan(1));
  return 2.0 * static_cast<double>(element_count(y.shape)) * static_cast<double>(each);
}

ConvolutionKernel::ConvolutionKernel(const Machine& machine, const Group& group,
                                     const Convolution& conv, std::string_view method)
    : GroupKernel(group),
      loops_(plane_loops(machine.isa)),
      tail_(group),
      bias_(read(group, conv.bias)),
      channels_(conv.y.shape[1]) {
  name += cat(" (", method, ")");
  flops = conv.flops();
  if (tail_.norm == TN_NONE) return;
  const Node norm = group.graph().node(tail_.norm);
  for (size_t index = 0; index < norm_.size(); ++index) {
    norm_[index] = read(group, norm.input(index + 1));
  }
  epsilon_ = norm.attrs().at<float>("epsilon");
  folded_ = reserve(channels_, 2);
}

Epilogue ConvolutionKernel::epilogue(const Launch& launch) const {
  if (tail_.norm == TN_NONE) return {bias_.in(launch), residual_.in(launch), tail_.bounds};
  float* gain = folded_.in(launch, 0);
  float* bias = folded_.in(launch, 1);
  const auto& [scale, shift, mean, variance] = norm_;
  loops_.fold({scale.in(launch), shift.in(launch), mean.in(launch), variance.in(launch), epsilon_},
              bias_.in(launch), channels_, gain, bias);
  return {bias, residual_.in(launch), tail_.bounds, gain};
}

void ConvolutionKernel::lay_out(const Group& group, const Convolution& conv, const Layout& x,
                                const Layout& weights, const Layout& y) {
  x_ = read(group, conv.x.value, x);
  weights_ = read(group, conv.weights.value, weights);
  y_ = read(group, conv.y.value, y);
  residual_ = read(group, tail_.residual, y);
  outputs[0].layout = conv.pass == Pass::forward         ? y
                      : conv.pass == Pass::backward_data ? x
                                                         : weights;
}

bool is_convolution(const Node& node) {
  return ((node.is("conv") || node.is("conv_backward_weights")) &&
          has_window_and(node.attrs(), "groups")) ||
         (node.is("conv_backward_data") && has_window_and(node.attrs(), "groups", "shape"));
}

std::vector<NodeId> claim_convolution(const Machine& machine, const Graph& graph, NodeId node,
                                      std::span<const uint8_t> taken) {
  const Node head = graph.node(node);
  // One value cannot have the layouts of two operands.
  if (!is_all_float32(graph, head) || head.input(0) == head.input(1)) return {};
  const Convolution conv(graph, head);
  if (!fits_axes(conv.x.shape) || conv.flops() == 0 || element_count(conv.x.shape) == 0) return {};

  const Method method = choose_method(machine, conv);
  if (method == Method::none) return {};
  // oneDNN gets no tail, since its fused relu and clamp turn NaN into a number.
  if (method == Method::onednn || conv.pass != Pass::forward) return {node};
  return claim_with_tail(graph, node, taken, true);
}

std::unique_ptr<Kernel> prepare_convolution(const Machine& machine, const Group& group) {
  const Convolution conv(group.graph(), group.node());
  switch (choose_method(machine, conv)) {
    case Method::winograd: return prepare_winograd(machine, group, conv);
    case Method::direct: return prepare_direct(machine, group, conv);
    default: return prepare_onednn(machine, group, conv);
  }
}

}  // namespace tenon::cpu::spatial
