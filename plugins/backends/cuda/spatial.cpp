// Convolution and pooling, along one to three axes.
#include "kernels/spatial.hpp"

#include <numeric>
#include <tenon/ops/spatial.hpp>

#include "cudnn.hpp"
#include "families.hpp"
#include "geometry.hpp"
#include "kernels/elementwise.hpp"
#include "scratch.hpp"

namespace tenon::cuda {
namespace {

using Pass = ConvolutionShape::Pass;

constexpr int64_t longest = std::numeric_limits<int32_t>::max();

/// The shapes on the two sides of the window, whichever way the op goes.
struct Sweep {
  Sweep(const Graph& graph, const Node& node) : window(Window::from(node.attrs())) {
    const Shape first = to_shape(operand(graph, node, 0).shape());
    const Shape result = to_shape(graph.value(node.output()).shape());
    const bool is_forward = node.op().find("backward") == std::string_view::npos;
    x = is_forward                         ? first
        : node.is("conv_backward_weights") ? to_shape(operand(graph, node, 1).shape())
                                           : result;
    y = is_forward ? result : first;
  }

  size_t axes() const { return window.kernel.size(); }
  Shape padded() const {
    Shape shape = x;
    for (size_t axis = 0; axis < axes(); ++axis)
      shape[axis + 2] += window.pads_before[axis] + window.pads_after[axis];
    return shape;
  }
  /// Whether a coordinate, or the sum of two, is an int.
  bool is_within_reach() const {
    const auto is_small = [](const Shape& numbers) {
      return std::ranges::max(numbers) <= longest / 2;
    };
    return axes() <= 3 && is_small(padded()) && is_small(window.strides) &&
           is_small(window.dilations);
  }

  Window window;
  Shape x, y;
};

bool has_window_and(const Node& node, std::string_view one = "", std::string_view other = "") {
  return node.attrs().only(
      {"kernel", "strides", "dilations", "pads_before", "pads_after", one, other});
}

bool accepts_convolution(const Graph& graph, const Node& node) {
  const bool is_known =
      ((node.is("conv") || node.is("conv_backward_weights")) && has_window_and(node, "groups")) ||
      (node.is("conv_backward_data") && has_window_and(node, "groups", "shape"));
  if (!is_known || operand(graph, node, 0).dtype() != DType::float32) return false;
  const Sweep sweep(graph, node);
  const auto fits = [](ShapeView shape) {
    double count = 1;
    for (const int64_t extent : shape) count *= static_cast<double>(extent);
    return count <= longest;
  };
  return sweep.is_within_reach() && fits(sweep.padded()) && fits(sweep.y) &&
         fits(operand(graph, node, 1).shape()) && fits(graph.value(node.output()).shape());
}

/// cuDNN pads both ends of an axis alike. What one end has beyond the other goes into a copy of x.
struct Surplus {
  explicit Surplus(const Sweep& sweep) : x(sweep.x), before(sweep.x.size(), 0) {
    const Window& window = sweep.window;
    for (size_t axis = 0; axis < sweep.axes(); ++axis) {
      pads.push_back(std::min(window.pads_before[axis], window.pads_after[axis]));
      before[axis + 2] = window.pads_before[axis] - pads.back();
      x[axis + 2] += before[axis + 2] + window.pads_after[axis] - pads.back();
    }
  }

  /// Where x lies in the copy.
  StridedCopy::Side inside() const {
    const Shape strides = row_major_strides(x);
    return {strides, std::inner_product(before.begin(), before.end(), strides.begin(), int64_t{0})};
  }

  Shape x, before, pads;
};

ConvolutionShape describe(const Group& group, const Sweep& sweep, const Surplus& surplus) {
  const Node node = group.node();
  const Pass pass = node.is("conv")                 ? Pass::forward
                    : node.is("conv_backward_data") ? Pass::backward_data
                                                    : Pass::backward_weights;
  ConvolutionShape shape{
      pass,
      surplus.x,
      pass == Pass::backward_weights ? to_shape(group.output().shape()) : shape_of(group, 1),
      sweep.y,
      surplus.pads,
      sweep.window.strides,
      sweep.window.dilations,
      node.attrs().at<int64_t>("groups")};
  if (sweep.axes() == 1) {
    for (Shape* tensor : {&shape.x, &shape.weights, &shape.y})
      tensor->insert(tensor->begin() + 2, 1);
    for (Shape* steps : {&shape.strides, &shape.dilations}) steps->insert(steps->begin(), 1);
    shape.pads.insert(shape.pads.begin(), 0);
  }
  return shape;
}

std::function<void(const Operands&)> convolve(Cudnn& cudnn, const Group& group,
                                              DeviceKernel& kernel) {
  const Sweep sweep(group.graph(), group.node());
  if (element_count(shape_of(group, 0)) == 0 || element_count(shape_of(group, 1)) == 0 ||
      element_count(group.output().shape()) == 0) {
    return [count = element_count(group.output().shape())](const Operands& at) {
      at.run(make_fill(at.out(), sizeof(float), count));
    };
  }
  const Surplus surplus(sweep);
  const ConvolutionShape shape = describe(group, sweep, surplus);
  const Convolution convolution(cudnn, shape);
  const int64_t copied = surplus.x == sweep.x ? 0 : element_count(surplus.x);
  const StridedCopy::Side plain{row_major_strides(sweep.x)};
  const StridedCopy into_copy(sizeof(float), sweep.x, surplus.inside(), plain);
  const StridedCopy out_of_copy(sizeof(float), sweep.x, plain, surplus.inside());
  ScratchParts parts;
  const uint64_t workspace_offset = parts.add(convolution.workspace_bytes());
  const uint64_t copy_offset = parts.add(copied * sizeof(float));
  kernel.scratch_bytes = parts.bytes();
  const int64_t places = element_count(shape.y) / shape.y[1];
  kernel.flops =
      2 * static_cast<double>(places) * static_cast<double>(element_count(shape.weights));

  return [=, pass = shape.pass](const Operands& at) {
    auto *first = const_cast<float*>(at.in(0)), *second = const_cast<float*>(at.in(1));
    void* workspace = convolution.workspace_bytes()
                          ? ScratchParts::find(at.scratch(), workspace_offset)
                          : nullptr;
    ConvolutionOperands operands =
        pass == Pass::forward         ? ConvolutionOperands{first, second, at.out(), workspace}
        : pass == Pass::backward_data ? ConvolutionOperands{at.out(), second, first, workspace}
                                      : ConvolutionOperands{second, at.out(), first, workspace};
    if (!copied) return convolution.enqueue(operands, at.stream());
    void* x = std::exchange(operands.x, ScratchParts::find(at.scratch(), copy_offset));
    if (pass != Pass::backward_data) {
      at.run(make_fill(operands.x, sizeof(float), copied));
      at.run(into_copy.between(operands.x, x));
    }
    convolution.enqueue(operands, at.stream());
    if (pass == Pass::backward_data) at.run(out_of_copy.between(x, operands.x));
  };
}

void prepare_convolution(const Libraries& libraries, const Group& group, DeviceKernel& kernel) {
  kernel.body = convolve(libraries.cudnn, group, kernel);
  if (!kernel.has(2)) return;
  const Around around(group.output().shape(), 1);
  const Shape planes{around.outer, around.extent, around.inner};
  Chain add;
  add.count = element_count(planes);
  add.inputs[add.input_count++].walk = make_walk(planes, row_major_strides(planes));
  add.inputs[add.input_count++].walk = make_walk(planes, Shape{0, 1, 0});
  add.steps[add.step_count++] = {Op::add, 0, {0, 1}, 0, 0};
  add.outputs[add.output_count++] = {nullptr, Type::float32, 0};
  kernel.body = [add, without_bias = std::move(kernel.body)](const Operands& at) mutable {
    without_bias(at);
    add.inputs[0].data = add.outputs[0].data = at.out();
    add.inputs[1].data = at.in(2);
    at.run(add);
  };
}

bool accepts_pooling(const Graph& graph, const Node& node) {
  const bool is_known =
      (node.is("max_pool") && has_window_and(node)) ||
      (node.is("max_pool_backward") && has_window_and(node, "shape")) ||
      (node.is("avg_pool") && has_window_and(node, "count_padding")) ||
      (node.is("avg_pool_backward") && has_window_and(node, "count_padding", "shape"));
  return is_known && operand(graph, node, 0).dtype() == DType::float32 &&
         Sweep(graph, node).is_within_reach();
}

/// Whether max_pool made them, for a window of this size.
bool are_positions_right(const Group& group, const Window& window) {
  const NodeId maker = operand(group.graph(), group.node(), 1)->producer;
  return maker != TN_NONE && group.graph().node(maker).is("max_pool") &&
         group.graph().node(maker).attrs().at<Shape>("kernel") == window.kernel;
}

void prepare_pooling(const Libraries& /*libraries*/, const Group& group, DeviceKernel& kernel) {
  const Node node = group.node();
  const Sweep sweep(group.graph(), node);
  const Window& window = sweep.window;
  Pool pool{};
  pool.is_backward = node.op().ends_with("backward");
  pool.kind = node.op().starts_with("max")             ? Pool::Kind::max
              : node.attrs().at<bool>("count_padding") ? Pool::Kind::average_with_padding
                                                       : Pool::Kind::average;
  for (size_t axis = 0; axis < sweep.axes(); ++axis) {
    const auto at = [&](const Shape& numbers) {
      return static_cast<int>(numbers[numbers.size() - 1 - axis]);
    };
    pool.axes[2 - axis] = {at(sweep.x),        at(sweep.y),          at(window.kernel),
                           at(window.strides), at(window.dilations), at(window.pads_before)};
  }
  pool.planes = sweep.x[0] * sweep.x[1];
  const int64_t taps = element_count(window.kernel);
  if (pool.kind == Pool::Kind::max) {
    const ValueId positions = pool.is_backward ? node.input(1) : node.output(1);
    pool.has_wide_positions = group.graph().value(positions).dtype() == DType::int32;
    if (pool.is_backward && !are_positions_right(group, window))
      kernel.inspects("position", cat("a window of ", taps, " elements"));
  }
  kernel.flops = static_cast<double>(element_count(sweep.y)) * static_cast<double>(taps);
  kernel.body = [pool](const Operands& at) mutable {
    pool.from = at.in(0);
    pool.to = at.out();
    if (pool.kind == Pool::Kind::max)
      pool.positions =
          pool.is_backward ? const_cast<std::byte*>(at.in<std::byte>(1)) : at.out<std::byte>(1);
    pool.fault = at.fault();
    at.run(pool);
  };
}

}  // namespace

const Family convolution_family{accepts_convolution, prepare_convolution};
const Family pooling_family{accepts_pooling, prepare_pooling};

}  // namespace tenon::cuda
