// Ops that normalise: softmax and its loss, layer norm and batch norm.
#include <tenon/ops/training.hpp>

#include "families.hpp"
#include "geometry.hpp"
#include "kernels/rows.hpp"
#include "kernels/spatial.hpp"

namespace tenon::cuda {
namespace {

bool accepts_softmax(const Graph& graph, const Node& node) {
  return is_float_op(graph, node, "softmax", {"axis"}) ||
         is_float_op(graph, node, "log_softmax", {"axis"}) ||
         is_float_op(graph, node, "softmax_backward", {"axis"});
}

// Every operand is laid out with the axis last.
void prepare_softmax(const Libraries& /*libraries*/, const Group& group, DeviceKernel& kernel) {
  const Shape shape = shape_of(group, 0);
  const int64_t axis = axis_of(group, shape.size());
  const Around around(shape, axis);
  const Rows rows{around.outer * around.inner, around.extent};
  Shape rotated = shape;
  std::rotate(rotated.begin() + axis, rotated.begin() + axis + 1, rotated.end());
  Shape strides = row_major_strides(rotated);
  std::rotate(strides.begin() + axis, strides.end() - 1, strides.end());
  kernel.outputs[0].layout = Layout::strided(DType::float32, shape, strides);
  std::ranges::fill(kernel.inputs, kernel.outputs[0].layout);
  kernel.may_overwrite(0, 0);

  if (group.node().is("softmax_backward")) {
    kernel.body = [rows](const Operands& at) {
      at.run(SoftmaxBackward{rows, at.in(0), at.in(1), at.out()});
    };
  } else {
    kernel.body = [rows, gives_log = group.node().is("log_softmax")](const Operands& at) {
      at.run(Softmax{rows, at.in(0), at.out(), gives_log});
    };
  }
}

bool accepts_cross_entropy(const Graph& graph, const Node& node) {
  return is_float_op(graph, node, "cross_entropy", {}) ||
         is_float_op(graph, node, "cross_entropy_backward", {});
}

void prepare_cross_entropy(const Libraries& /*libraries*/, const Group& group,
                           DeviceKernel& kernel) {
  const bool is_forward = group.node().is("cross_entropy");
  const Shape logits = shape_of(group, is_forward ? 0 : 1);
  const Rows rows{element_count(logits) / logits.back(), logits.back()};
  if (is_forward) {
    kernel.inspects("label", cat(rows.length, " classes"));
    kernel.scratch_bytes = rows.count * sizeof(float);
    kernel.body = [rows](const Operands& at) {
      at.run(CrossEntropy{rows,
                          at.in(0),
                          {at.in<int64_t>(1), ignored_label},
                          at.out(0),
                          at.out(1),
                          at.scratch<float>(),
                          at.fault()});
    };
    return;
  }
  kernel.may_overwrite(0, 1);
  kernel.scratch_bytes = sizeof(float);
  kernel.body = [rows](const Operands& at) {
    at.run(CrossEntropyBackward{rows,
                                at.in(0),
                                at.in(1),
                                at.in(3),
                                {at.in<int64_t>(2), ignored_label},
                                at.out(),
                                at.scratch<float>()});
  };
}

bool accepts_layer_norm(const Graph& graph, const Node& node) {
  return is_float_op(graph, node, "layer_norm", {"axis", "epsilon"}) ||
         is_float_op(graph, node, "layer_norm_backward", {"axis"});
}

void prepare_layer_norm(const Libraries& /*libraries*/, const Group& group, DeviceKernel& kernel) {
  const Shape shape = shape_of(group, 0);
  const Around around(shape, axis_of(group, shape.size()));
  const Rows rows{around.outer, around.extent * around.inner};
  kernel.may_overwrite(0, 0);
  if (group.node().is("layer_norm")) {
    kernel.body = [rows, epsilon = group.node().attrs().at<float>("epsilon")](const Operands& at) {
      at.run(
          LayerNorm{rows, at.in(0), at.in(1), at.in(2), at.out(0), at.out(1), at.out(2), epsilon});
    };
    return;
  }
  Fold fold = make_fold(Shape{rows.count, rows.length}, Shape{rows.length, 1}, Shape{0});
  kernel.scratch_bytes = fold.scratch_bytes();
  kernel.body = [rows, fold](const Operands& at) mutable {
    fold.partials = at.scratch();
    at.run(NormSums{fold, at.in(0), at.in(1), at.in(3), at.in(4), true, 0, at.out(1), at.out(2)});
    at.run(LayerNormBackward{rows, at.in(0), at.in(1), at.in(2), at.in(3), at.in(4), at.out(0)});
  };
}

bool accepts_batch_norm(const Graph& graph, const Node& node) {
  return is_float_op(graph, node, "batch_norm_inference", {"epsilon"}) ||
         is_float_op(graph, node, "batch_norm_training", {"epsilon"}) ||
         is_float_op(graph, node, "batch_norm_backward", {"epsilon"});
}

void prepare_batch_norm(const Libraries& /*libraries*/, const Group& group, DeviceKernel& kernel) {
  const Around around(shape_of(group, 0), 1);
  const Shape planes{around.outer, around.extent, around.inner};
  Fold fold = make_fold(planes, row_major_strides(planes), Shape{0, 2});
  NormalizeChannels norm{};
  norm.count = element_count(planes);
  norm.channels = around.extent;
  norm.plane = around.inner;
  norm.epsilon = group.node().attrs().at<float>("epsilon");
  norm.per_member = fold.count ? 1 / static_cast<float>(fold.count) : 0;
  const bool is_backward = group.node().is("batch_norm_backward");
  const bool is_training = group.node().is("batch_norm_training");
  kernel.may_overwrite(0, 0);
  kernel.scratch_bytes = is_backward || is_training ? fold.scratch_bytes() : 0;

  kernel.body = [=](const Operands& at) mutable {
    fold.partials = at.scratch();
    norm.x = at.in(is_backward ? 1 : 0);
    norm.scale = at.in(is_backward ? 2 : 1);
    norm.mean = is_training ? at.out(1) : at.in(3);
    norm.variance = is_training ? at.out(2) : at.in(4);
    norm.result = at.out(0);
    if (is_backward) {
      norm.dy = at.in(0);
      norm.dscale = at.out(1);
      norm.dbias = at.out(2);
      at.run(NormSums{fold, norm.dy, norm.x, norm.mean, norm.variance, false, norm.epsilon,
                      at.out(1), at.out(2)});
    } else {
      norm.bias = at.in(2);
      if (is_training) at.run(Moments{fold, norm.x, at.out(1), at.out(2)});
    }
    at.run(norm);
  };
}

}  // namespace

const Family softmax_family{accepts_softmax, prepare_softmax};
const Family cross_entropy_family{accepts_cross_entropy, prepare_cross_entropy};
const Family layer_norm_family{accepts_layer_norm, prepare_layer_norm};
const Family batch_norm_family{accepts_batch_norm, prepare_batch_norm};

}  // namespace tenon::cuda
