// softmax, log_softmax and softmax_backward.
#include <cmath>

#include "families.hpp"
#include "fusion.hpp"
#include "node_kernel.hpp"
#include "parallel.hpp"
#include "rows/row_loops.hpp"
#include "strides.hpp"

namespace tenon::cpu {
namespace {

class SoftmaxKernel final : public NodeKernel {
 public:
  SoftmaxKernel(const Machine& machine, const Group& group)
      : NodeKernel(machine, group),
        loops_(&row_loops(machine.isa)),
        is_logarithmic_(group.node().is("log_softmax")) {
    // Any dense layout will do that has the axis innermost.
    const int64_t axis = axis_of(group);
    accept_strides(group, 0);
    Shape order = axis_order(shape(0), layout(0).strides);
    std::erase(order, axis);
    order.push_back(axis);
    outputs[0].layout = Layout::strided(DType::float32, shape(0), dense_strides(shape(0), order));
    for (size_t index = 0; index < group.node().inputs().size(); ++index) {
      layout(index) = outputs[0].layout;
      may_overwrite(0, index);
    }
    width_ = shape(0)[axis];
    rows_ = element_count(shape(0)) / std::max<int64_t>(width_, 1);
    flops = 5 * static_cast<double>(rows_ * width_);
  }

  void launch(const Launch& launch) override {
    parallel_for(machine_.workers(4 * rows_ * width_, rows_), rows_, [&](Range rows, int) {
      for (int64_t at = rows.begin * width_; at < rows.end * width_; at += width_) {
        if (has(1)) {
          backward(operand(launch, 0) + at, operand(launch, 1) + at, launch.out<float>() + at);
        } else {
          forward(operand(launch, 0) + at, launch.out<float>() + at);
        }
      }
    });
  }

 private:
  void forward(const float* x, float* y) const {
    const float largest = loops_->largest(x, width_);
    const float sum = loops_->sum_of_exp(x, width_, largest, is_logarithmic_ ? nullptr : y);
    if (is_logarithmic_) {
      loops_->affine(x, width_, largest, 1, -std::log(sum), y);
    } else {
      loops_->affine(y, width_, 0, 1 / sum, 0, y);
    }
  }

  void backward(const float* dy, const float* y, float* dx) const {
    loops_->softmax_gradient(dy, y, width_, loops_->dot(dy, y, width_), 1, dx);
  }

  const RowLoops* loops_;
  bool is_logarithmic_;
  int64_t width_;
  int64_t rows_;
};

bool is_softmax(const Graph& graph, const Node& node) {
  return (node.is("softmax") || node.is("log_softmax") || node.is("softmax_backward")) &&
         node.attrs().only({"axis"}) && is_all_float32(graph, node);
}

}  // namespace

constinit const Family softmax_family{is_softmax, make_kernel<SoftmaxKernel>};

}  // namespace tenon::cpu
