// sgd and adam, each in one pass over the weights and their state, in place where allowed.
#include <cmath>

#include "families.hpp"
#include "node_kernel.hpp"
#include "parallel.hpp"
#include "simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "optimizers.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "vectors-inl.hpp"

#ifndef TENON_CPU_OPTIMIZER_TYPES
#define TENON_CPU_OPTIMIZER_TYPES
namespace tenon::cpu {
namespace {

// An array before and after the update, which may be one.
struct Updated {
  const float* before;
  float* after;
};

struct SgdFactors {
  float rate;
  float momentum;
  float decay;
};

struct AdamFactors {
  float shrink;  // of the weights
  float decay;   // into the gradient
  float beta1;
  float beta2;
  float gain1;  // 1 - beta1, taken before rounding
  float gain2;
  float rate;        // with the mean's correction
  float correction;  // of the square's root
  float epsilon;
};

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// No decay must leave the gradient alone, even beside an infinite weight.
HWY_INLINE Floats decayed(Floats gradient, Floats weights, float decay) {
  return decay == 0 ? gradient : hn::MulAdd(weights, splat(decay), gradient);
}

HWY_FLATTEN void sgd_step(SgdFactors by, const float* gradient, Updated weights, Updated velocity,
                          int64_t count) {
  for_vectors(count, [&](auto at) HWY_ATTR {
    const Floats w = at.load(weights.before);
    Floats step = decayed(at.load(gradient), w, by.decay);
    if (velocity.before) {
      step = hn::MulAdd(at.load(velocity.before), splat(by.momentum), step);
      at.store(step, velocity.after);
    }
    at.store(hn::NegMulAdd(splat(by.rate), step, w), weights.after);
  });
}

HWY_FLATTEN void adam_step(AdamFactors by, const float* gradient, Updated weights, Updated mean,
                           Updated square, int64_t count) {
  for_vectors(count, [&](auto at) HWY_ATTR {
    const Floats w = at.load(weights.before);
    const Floats g = decayed(at.load(gradient), w, by.decay);
    const Floats m = hn::MulAdd(at.load(mean.before), splat(by.beta1), g * splat(by.gain1));
    const Floats s = hn::MulAdd(at.load(square.before), splat(by.beta2), g * g * splat(by.gain2));
    const Floats deviation = hn::MulAdd(hn::Sqrt(s), splat(by.correction), splat(by.epsilon));
    at.store(m, mean.after);
    at.store(s, square.after);
    at.store(hn::NegMulAdd(splat(by.rate), m / deviation, w * splat(by.shrink)), weights.after);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

// The weights, the gradient and the rate are the first three operands.
class UpdateKernel : public NodeKernel {
 protected:
  // `updated` names the operand that each result replaces.
  UpdateKernel(const Machine& machine, const Group& group, std::vector<size_t> updated)
      : NodeKernel(machine, group),
        decay_(group.node().attrs().at<double>("weight_decay")),
        updated_(std::move(updated)),
        count_(element_count(shape(0))) {
    for (size_t result = 0; result < outputs.size(); ++result) {
      may_overwrite(result, updated_[result]);
    }
    flops = static_cast<double>(4 * outputs.size()) * static_cast<double>(count_);
  }

  Updated updated(const Launch& launch, size_t result, Range range) const {
    if (result >= outputs.size()) return {};
    return {operand(launch, updated_[result]) + range.begin,
            launch.out<float>(result) + range.begin};
  }

  template <class Body>
  void for_shares(const Body& body) const {
    const int workers = machine_.workers(count_ * std::ssize(outputs));
    parallel(workers, [&](int worker) { body(share(count_, worker, workers, machine_.lanes())); });
  }

  const double decay_;

 private:
  std::vector<size_t> updated_;
  int64_t count_;
};

class Sgd final : public UpdateKernel {
 public:
  Sgd(const Machine& machine, const Group& group)
      : UpdateKernel(machine, group, {0, 3}),
        momentum_(group.node().attrs().at<float>("momentum")) {}

  void launch(const Launch& launch) override {
    const SgdFactors factors{*operand(launch, 2), momentum_, static_cast<float>(decay_)};
    const auto step = TENON_FOR_ISA(machine_.isa, sgd_step);
    for_shares([&](Range range) {
      step(factors, operand(launch, 1) + range.begin, updated(launch, 0, range),
           updated(launch, 1, range), range.size());
    });
  }

 private:
  float momentum_;
};

class Adam final : public UpdateKernel {
 public:
  Adam(const Machine& machine, const Group& group) : UpdateKernel(machine, group, {0, 4, 5}) {
    const Dict attrs = group.node().attrs();
    beta1_ = attrs.at<double>("beta1");
    beta2_ = attrs.at<double>("beta2");
    epsilon_ = attrs.at<float>("epsilon");
    decoupled_ = attrs.at<bool>("decoupled");
  }

  void launch(const Launch& launch) override {
    const double rate = *operand(launch, 2);
    const auto steps = static_cast<double>(*operand<int64_t>(launch, 3));
    const AdamFactors factors{
        .shrink = static_cast<float>(decoupled_ ? 1 - rate * decay_ : 1),
        .decay = static_cast<float>(decoupled_ ? 0 : decay_),
        .beta1 = static_cast<float>(beta1_),
        .beta2 = static_cast<float>(beta2_),
        .gain1 = static_cast<float>(1 - beta1_),
        .gain2 = static_cast<float>(1 - beta2_),
        .rate = static_cast<float>(rate / (1 - std::pow(beta1_, steps))),
        .correction = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2_, steps))),
        .epsilon = epsilon_};
    const auto step = TENON_FOR_ISA(machine_.isa, adam_step);
    for_shares([&](Range range) {
      step(factors, operand(launch, 1) + range.begin, updated(launch, 0, range),
           updated(launch, 1, range), updated(launch, 2, range), range.size());
    });
  }

 private:
  double beta1_;
  double beta2_;
  float epsilon_;
  bool decoupled_;
};

bool accepts(const Graph& graph, const Node& node) {
  const Dict attrs = node.attrs();
  const bool is_known =
      (node.is("sgd") && attrs.only({"momentum", "weight_decay"})) ||
      (node.is("adam") && attrs.only({"beta1", "beta2", "epsilon", "weight_decay", "decoupled"}));
  return is_known && graph.value(node.input(0)).dtype() == DType::float32;
}

std::unique_ptr<Kernel> prepare(const Machine& machine, const Group& group) {
  if (group.node().is("sgd")) return make_kernel<Sgd>(machine, group);
  return make_kernel<Adam>(machine, group);
}

}  // namespace

constinit const Family optimizer_family{accepts, prepare};

}  // namespace tenon::cpu
#endif
