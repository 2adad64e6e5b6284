#include "spatial/pooling.hpp"

#include "spatial/group_kernel.hpp"
#include "spatial/pooling_loops.hpp"

namespace tenon::cpu::spatial {
namespace {

class PoolingKernel : public GroupKernel {
 protected:
  // x and y are the forward op's, or their gradients.
  PoolingKernel(const Machine& machine, const Group& group, const Value& x, const Value& y)
      : GroupKernel(group),
        loops_(pooling_loops(machine.isa)),
        x_(x.shape(), machine.lanes()),
        y_(y.shape(), machine.lanes()),
        workers_(machine.workers(x_.size() + y_.size())) {
    const Dict attrs = group.node().attrs();
    const Window window = Window::from(attrs);
    pool_ = {make_axes(x.shape(), y.shape(), window), {}, attrs.at("count_padding", false)};
    if (element_count(window.kernel) <= x_.pixels) {
      const Axes& axes = pool_.axes;
      pool_.offsets = tap_offsets(axes, axes[1].extent, axes[2].extent, x_.block);
    }
    flops = static_cast<double>(y_.size()) * static_cast<double>(element_count(window.kernel));
  }

  Layout positions_layout(const Value& positions) {
    pool_.wide_positions = positions.dtype() == DType::int32;
    return y_.layout(positions.dtype());
  }
  int64_t positions_offset(int64_t plane) const {
    return plane * y_.plane_size() * (pool_.wide_positions ? 4 : 1);
  }

  const PoolingLoops& loops_;
  const Blocked x_;
  const Blocked y_;
  const int workers_;
  Pool pool_;
};

class PoolingForward final : public PoolingKernel {
 public:
  PoolingForward(const Machine& machine, const Group& group)
      : PoolingKernel(machine, group, group.input(0), group.output()),
        is_max_(group.node().is("max_pool")) {
    inputs[0] = x_.layout();
    outputs[0].layout = y_.layout();
    if (outputs.size() > 1) {
      outputs[1].layout = positions_layout(group.output(1));
      needs_positions_ = group.output(1).is_used();
    }
  }

  void launch(const Launch& launch) override {
    const int64_t rows = pool_.axes[0].places * pool_.axes[1].places;
    parallel_for(workers_, y_.planes() * rows, [&](Range all, int /*worker*/) {
      for_each_row(all, rows, [&](int64_t plane, Range range) {
        const float* x = launch.in<float>(0) + plane * x_.plane_size();
        float* y = launch.out<float>() + plane * y_.plane_size();
        if (is_max_) {
          loops_.max(pool_, y_.channels_of(plane), range, x, y,
                     needs_positions_ ? launch.out(1) + positions_offset(plane) : nullptr);
        } else {
          loops_.average(pool_, range, x, y);
        }
      });
    });
  }

 private:
  bool is_max_;
  bool needs_positions_ = false;
};

class PoolingBackward final : public PoolingKernel {
 public:
  PoolingBackward(const Machine& machine, const Group& group)
      : PoolingKernel(machine, group, group.output(), group.input(0)),
        is_max_(group.node().is("max_pool_backward")) {
    inputs[0] = y_.layout();
    if (is_max_) inputs[1] = positions_layout(group.input(1));
    outputs[0].layout = x_.layout();
  }

  void launch(const Launch& launch) override {
    parallel_for(workers_, x_.planes(), [&](Range planes, int /*worker*/) {
      for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
        const float* dy = launch.in<float>(0) + plane * y_.plane_size();
        float* dx = launch.out<float>() + plane * x_.plane_size();
        if (is_max_) {
          loops_.max_backward(pool_, dy, launch.in(1) + positions_offset(plane), dx);
        } else {
          loops_.average_backward(pool_, dy, dx);
        }
      }
    });
  }

 private:
  bool is_max_;
};

}  // namespace

bool is_pooling(const Graph& graph, const Node& node) {
  const bool is_known =
      (node.is("max_pool") && has_window_and(node.attrs())) ||
      (node.is("max_pool_backward") && has_window_and(node.attrs(), "shape")) ||
      (node.is("avg_pool") && has_window_and(node.attrs(), "count_padding")) ||
      (node.is("avg_pool_backward") && has_window_and(node.attrs(), "count_padding", "shape"));
  if (!is_known || node.output() == TN_NONE) return false;
  const Value input = graph.value(node.input(0));
  return input.dtype() == DType::float32 && fits_axes(input.shape()) &&
         element_count(input.shape()) > 0 && element_count(graph.value(node.output()).shape()) > 0;
}

std::unique_ptr<Kernel> prepare_pooling(const Machine& machine, const Group& group) {
  if (group.node().op().ends_with("_backward"))
    return std::make_unique<PoolingBackward>(machine, group);
  return std::make_unique<PoolingForward>(machine, group);
}

}  // namespace tenon::cpu::spatial
