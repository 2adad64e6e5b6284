#include "spatial/batch_norm.hpp"

#include <cmath>

#include "fusion.hpp"
#include "spatial/batch_norm_loops.hpp"
#include "spatial/group_kernel.hpp"
#include "spatial/tail.hpp"

namespace tenon::cpu::spatial {
namespace {

class BatchNormKernel : public GroupKernel {
 protected:
  BatchNormKernel(const Machine& machine, const Group& group, const Node& norm)
      : GroupKernel(group),
        loops_(batch_norm_loops(machine.isa)),
        tensor_(group.graph().value(norm.input(0)).shape(), machine.lanes()),
        positions_(tensor_.batch * tensor_.pixels),
        workers_(machine.workers(tensor_.size(), positions_ * tensor_.blocks())),
        epsilon_(norm.attrs().at<double>("epsilon")) {}

  double inverse_deviation(double variance) const { return 1 / std::sqrt(variance + epsilon_); }

  // Both start at the slab's first channel.
  PerChannel gains(const Slab& slab, const float* scales, const float* variances) const {
    PerChannel gain{};
    for (int64_t lane = 0; lane < tensor_.channels_of(slab.block_index).count; ++lane) {
      gain[lane] = static_cast<float>(scales[lane] * inverse_deviation(variances[lane]));
    }
    return gain;
  }

  Slab slab(int64_t block, int64_t part = 0, int64_t parts = 1) const {
    return {tensor_, block, share(positions_, part, parts)};
  }

  template <class Partial>
  void reserve_partials() {
    partials_ = reserve(sizeof(Partial) / sizeof(float) * workers_, tensor_.blocks() % workers_);
  }

  // Calls gather(slab) over each block, and then apply(slab, the block's results). A block that one
  // worker takes whole is still in its cache for the second pass. Those left over are cut in parts.
  template <class Gather, class Apply>
  void two_passes(const Launch& launch, const Gather& gather, const Apply& apply) const {
    using Partial = std::invoke_result_t<Gather, Slab>;
    const int64_t whole = tensor_.blocks() / workers_ * workers_;
    const auto partials = [&](int64_t block) {
      return std::span(reinterpret_cast<Partial*>(partials_.in(launch, block - whole)), workers_);
    };
    parallel_for(workers_, whole, [&](Range blocks, int worker) {
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        const Partial all = gather(slab(block));
        apply(slab(block), std::span(&all, 1));
      }
      for (int64_t block = whole; block < tensor_.blocks(); ++block) {
        partials(block)[worker] = gather(slab(block, worker, workers_));
      }
    });
    if (whole == tensor_.blocks()) return;
    parallel(workers_, [&](int worker) {
      for (int64_t block = whole; block < tensor_.blocks(); ++block) {
        const Slab part = slab(block, worker, workers_);
        if (part.positions.size() > 0) apply(part, partials(block));
      }
    });
  }

  const BatchNormLoops& loops_;
  const Blocked tensor_;
  const int64_t positions_;  // of each channel
  const int workers_;

 private:
  double epsilon_;
  Scratch partials_;
};

class Forward : public BatchNormKernel {
 protected:
  Forward(const Machine& machine, const Group& group)
      : BatchNormKernel(machine, group, group.node()),
        tail_(group),
        x_(read(group, group.node().input(0), tensor_.layout())),
        scale_(read(group, group.node().input(1))),
        bias_(read(group, group.node().input(2))),
        residual_(read(group, tail_.residual, tensor_.layout())),
        y_(write(group, tail_.result, tensor_.layout())) {
    may_overwrite(y_, x_);
    may_overwrite(y_, residual_);
    flops = 4.0 * static_cast<double>(tensor_.size());
  }

  const float* x(const Launch& launch) const { return x_.in(launch); }

  // The statistics are those of the slab's first channel and on.
  void normalize(const Launch& launch, const Slab& slab, const float* means,
                 const float* variances) const {
    const Channels channels = tensor_.channels_of(slab.block_index);
    PerChannel mean{};
    std::copy_n(means, channels.count, mean.begin());
    loops_.normalize(slab, x(launch), mean,
                     gains(slab, scale_.in(launch) + channels.first, variances),
                     {bias_.in(launch), residual_.in(launch), tail_.bounds}, y_.in(launch));
  }

 private:
  Tail tail_;
  Input x_, scale_, bias_, residual_;
  Output y_;
};

class Inference final : public Forward {
 public:
  Inference(const Machine& machine, const Group& group)
      : Forward(machine, group),
        mean_(read(group, group.node().input(3))),
        variance_(read(group, group.node().input(4))) {}

  void launch(const Launch& launch) override {
    parallel_for(workers_, tensor_.blocks() * positions_, [&](Range range, int /*worker*/) {
      for_each_row(range, positions_, [&](int64_t block, Range positions) {
        const int64_t first = block * tensor_.block;
        normalize(launch, {tensor_, block, positions}, mean_.in(launch) + first,
                  variance_.in(launch) + first);
      });
    });
  }

 private:
  Input mean_, variance_;
};

class Training final : public Forward {
 public:
  Training(const Machine& machine, const Group& group)
      : Forward(machine, group),
        mean_(write(group, group.node().output(1))),
        variance_(write(group, group.node().output(2))) {
    reserve_partials<Moments>();
    flops *= 2;
  }

  void launch(const Launch& launch) override {
    two_passes(
        launch, [&](const Slab& slab) { return loops_.moments(slab, x(launch)); },
        [&](const Slab& slab, std::span<const Moments> parts) {
          const Channels channels = tensor_.channels_of(slab.block_index);
          PerChannel mean{};
          PerChannel variance{};
          for (int64_t lane = 0; lane < channels.count; ++lane) {
            std::tie(mean[lane], variance[lane]) = merge(parts, lane);
          }
          if (slab.positions.begin == 0) {
            std::copy_n(mean.begin(), channels.count, mean_.in(launch) + channels.first);
            std::copy_n(variance.begin(), channels.count, variance_.in(launch) + channels.first);
          }
          normalize(launch, slab, mean.data(), variance.data());
        });
  }

 private:
  // The mean and the variance of all parts together.
  std::pair<float, float> merge(std::span<const Moments> parts, int64_t lane) const {
    const auto weight = [&](int64_t part) {
      return static_cast<double>(share(positions_, part, std::ssize(parts)).size());
    };
    double mean = 0;
    for (int64_t part = 0; part < std::ssize(parts); ++part) {
      mean += weight(part) * parts[part].mean[lane];
    }
    mean /= static_cast<double>(positions_);
    double squares = 0;
    for (int64_t part = 0; part < std::ssize(parts); ++part) {
      const double shift = parts[part].mean[lane] - mean;
      squares += parts[part].squares[lane] + weight(part) * shift * shift;
    }
    return {mean, std::max(squares, 0.0) / static_cast<double>(positions_)};
  }

  Output mean_, variance_;
};

class Backward final : public BatchNormKernel {
 public:
  Backward(const Machine& machine, const Group& group, const Node& norm)
      : BatchNormKernel(machine, group, norm),
        first_(group.node().is("batch_norm_inference") ? 1 : 0),
        dy_(read(group, group.node(first_).input(0), tensor_.layout())),
        x_(read(group, norm.input(1), tensor_.layout())),
        scale_(read(group, norm.input(2))),
        mean_(read(group, norm.input(3))),
        variance_(read(group, norm.input(4))),
        g_(write(group, norm.input(0), tensor_.layout())),
        dx_(write(group, norm.output(0), tensor_.layout())),
        dscale_(write(group, norm.output(1))),
        dbias_(write(group, norm.output(2))) {
    if (first_) bias_ = read(group, group.node().input(2));
    for (size_t index = first_; index + 1 < group.nodes().size(); ++index) {
      const Node node = group.node(index);
      const auto activation = activation_bounds(node, true);
      if (!first_)
        (activation ? activated_ : addend_) = read(group, node.input(1), tensor_.layout());
      if (activation) bounds_ = *activation;
      // A relu passes the gradient of +infinity too, and no number is at or above NaN.
      if (node.is("relu_backward")) bounds_.max = NAN;
    }
    // The first pass leaves g where the second finds it: in dx, unless others read it too.
    if (g_.index < 0 && group.nodes().size() > 1) g_ = dx_;
    if (g_.index < 0) may_overwrite(dx_, dy_);
    if (g_.index != dx_.index) may_overwrite(dx_, x_);
    for (const Input source : {dy_, addend_, activated_}) {
      if (g_.index >= 0 && source.index != x_.index) may_overwrite(g_, source);
    }
    reserve_partials<GradientSums>();
    flops = 10.0 * static_cast<double>(tensor_.size());
  }

  void launch(const Launch& launch) override {
    float* g = g_.in(launch);
    two_passes(
        launch,
        [&](const Slab& slab) {
          const int64_t channel = slab.block_index * tensor_.block;
          const GradientSource source{
              dy_.in(launch),
              addend_.in(launch),
              activated_.in(launch),
              bounds_,
              bias_.in(launch),
              gains(slab, scale_.in(launch) + channel, variance_.in(launch) + channel)};
          return loops_.gradient_sums(slab, source, x_.in(launch), mean_.in(launch), g);
        },
        [&](const Slab& slab, std::span<const GradientSums> parts) {
          loops_.gradient(slab, g ? g : dy_.in(launch), x_.in(launch),
                          conclude(launch, slab, parts), dx_.in(launch));
        });
  }

 private:
  // A block's first slab also writes the gradients of its scale and bias.
  GradientTerms conclude(const Launch& launch, const Slab& slab,
                         std::span<const GradientSums> parts) const {
    const Channels channels = tensor_.channels_of(slab.block_index);
    const auto count = static_cast<double>(positions_);
    GradientTerms terms{};
    for (int64_t lane = 0; lane < channels.count; ++lane) {
      const int64_t channel = channels.first + lane;
      const double inverse = inverse_deviation(variance_.in(launch)[channel]);
      const double gain = scale_.in(launch)[channel] * inverse;
      double dbias = 0;
      double dscale = 0;
      for (const GradientSums& part : parts) {
        dbias += part.plain[lane];
        dscale += part.weighted[lane] * inverse;
      }
      terms.mean[lane] = mean_.in(launch)[channel];
      terms.gain[lane] = static_cast<float>(gain);
      terms.slope[lane] = static_cast<float>(gain * inverse * dscale / count);
      terms.offset[lane] = static_cast<float>(gain * dbias / count);
      if (slab.positions.begin != 0) continue;
      dscale_.in(launch)[channel] = static_cast<float>(dscale);
      dbias_.in(launch)[channel] = static_cast<float>(dbias);
    }
    return terms;
  }

  size_t first_;  // 1 if the group starts by computing the activation's input again
  Input dy_, addend_, activated_, bias_, x_, scale_, mean_, variance_;
  Bounds bounds_;
  Output g_, dx_, dscale_, dbias_;
};

bool is_supported(const Graph& graph, const Node& node, std::string_view op) {
  return node.is(op) && node.attrs().only({"epsilon"}) && is_all_float32(graph, node) &&
         std::ranges::count(node.outputs(), TN_NONE) == 0 &&
         element_count(graph.value(node.input(0)).shape()) > 0;
}

bool is_activation_gradient(const Graph& graph, const Node& node) {
  return activation_bounds(node, true) &&
         same(graph.value(node.input(0)).shape(), graph.value(node.input(1)).shape());
}

// [add,] [relu_backward or clamp_backward,] batch_norm_backward; or nothing.
std::vector<NodeId> claim_backward(const Graph& graph, NodeId node,
                                   std::span<const uint8_t> taken) {
  std::vector<NodeId> nodes{node};
  const Node first = graph.node(node);
  if (is_supported(graph, first, "batch_norm_backward")) return nodes;
  if (is_plain_add(graph, first)) {
    const NodeId next = sole_reader(graph, first.output(), taken);
    if (next != TN_NONE && is_activation_gradient(graph, graph.node(next)) &&
        graph.node(next).input(1) != first.output()) {
      nodes.push_back(next);
    }
  } else if (!is_activation_gradient(graph, first)) {
    return {};
  }

  const ValueId gradient = graph.node(nodes.back()).output();
  for (const NodeId reader : graph.value(gradient).consumers()) {
    const Node norm = graph.node(reader);
    if (taken[reader] || !is_supported(graph, norm, "batch_norm_backward") ||
        norm.input(1) == gradient) {
      continue;
    }
    nodes.push_back(reader);
    if (can_run_together(graph, nodes)) return nodes;
    nodes.pop_back();
  }
  return {};
}

// batch_norm_inference, an activation's gradient at its result, and the batch_norm_backward of the
// same operands; or nothing.
std::vector<NodeId> claim_backward_from_input(const Graph& graph, NodeId node,
                                              std::span<const uint8_t> taken) {
  const Node again = graph.node(node);
  const NodeId reader = sole_reader(graph, again.output(), taken);
  if (reader == TN_NONE || !is_activation_gradient(graph, graph.node(reader)) ||
      graph.node(reader).input(0) == again.output())
    return {};
  std::vector<NodeId> nodes = claim_backward(graph, reader, taken);
  if (nodes.empty()) return {};
  const Node norm = graph.node(nodes.back());
  if (norm.input(1) != again.input(0) || norm.input(2) != again.input(1) ||
      norm.input(3) != again.input(3) || norm.input(4) != again.input(4) ||
      norm.attrs().at<double>("epsilon") != again.attrs().at<double>("epsilon")) {
    return {};
  }
  nodes.insert(nodes.begin(), node);
  return nodes;
}

}  // namespace

std::vector<NodeId> claim_batch_norm(const Graph& graph, NodeId node,
                                     std::span<const uint8_t> taken) {
  if (is_supported(graph, graph.node(node), "batch_norm_training"))
    return claim_with_tail(graph, node, taken);
  if (is_supported(graph, graph.node(node), "batch_norm_inference")) {
    const std::vector<NodeId> backward = claim_backward_from_input(graph, node, taken);
    return backward.empty() ? claim_with_tail(graph, node, taken) : backward;
  }
  return claim_backward(graph, node, taken);
}

std::unique_ptr<Kernel> prepare_batch_norm(const Machine& machine, const Group& group) {
  const Node last = group.node(group.nodes().size() - 1);
  if (last.is("batch_norm_backward")) return std::make_unique<Backward>(machine, group, last);
  if (group.node().is("batch_norm_training")) return std::make_unique<Training>(machine, group);
  if (group.node().is("batch_norm_inference")) return std::make_unique<Inference>(machine, group);
  return nullptr;
}

}  // namespace tenon::cpu::spatial
