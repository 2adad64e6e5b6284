#include "spatial/channel_sum.hpp"

#include "spatial/group_kernel.hpp"
#include "spatial/layout.hpp"
#include "spatial/plane_loops.hpp"

namespace tenon::cpu::spatial {
namespace {

class ChannelSum final : public GroupKernel {
 public:
  ChannelSum(const Machine& machine, const Group& group, bool over_batch)
      : GroupKernel(group),
        loops_(plane_loops(machine.isa)),
        x_(group.input(0).shape(), group.offered(0)),
        images_(over_batch ? x_.batch : 1),
        divisor_(group.node().is("mean") ? static_cast<double>(images_ * x_.pixels) : 1),
        workers_(machine.workers(x_.size(), x_.planes() / images_)) {
    inputs[0] = x_.layout();
    flops = static_cast<double>(x_.size());
  }

  void launch(const Launch& launch) override {
    parallel_for(workers_, x_.planes() / images_, [&](Range planes, int /*worker*/) {
      for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
        double totals[largest_block] = {};
        for (int64_t image = 0; image < images_; ++image) {
          loops_.sum(launch.in<float>(0) + (plane + image * x_.blocks()) * x_.plane_size(),
                     x_.pixels, totals);
        }
        const Channels channels = x_.channels_of(plane);
        float* y = launch.out<float>() + plane / x_.blocks() * x_.channels + channels.first;
        for (int64_t lane = 0; lane < channels.count; ++lane) {
          y[lane] = static_cast<float>(totals[lane] / divisor_);
        }
      }
    });
  }

 private:
  const PlaneLoops& loops_;
  Blocked x_;
  int64_t images_;  // in each sum
  double divisor_;
  int workers_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_channel_sum(const Machine& machine, const Group& group) {
  const Node node = group.node();
  if (group.nodes().size() != 1 || !(node.is("sum") || node.is("mean")) ||
      !is_blocked(group.offered(0)) || group.input(0).dtype() != DType::float32) {
    return nullptr;
  }
  const ShapeView shape = group.input(0).shape();
  std::vector<bool> summed(shape.size());
  for (const int64_t axis : node.attrs().at<Shape>("axes")) {
    summed[normalize_axis(axis, std::ssize(shape))] = true;
  }
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && summed[axis] != (axis > 1)) return nullptr;
  }
  return std::make_unique<ChannelSum>(machine, group, summed[0]);
}

}  // namespace tenon::cpu::spatial
