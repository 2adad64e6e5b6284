// cross_entropy and its gradient.
#include <cmath>
#include <tenon/ops/training.hpp>

#include "families.hpp"
#include "node_kernel.hpp"
#include "parallel.hpp"
#include "rows/row_loops.hpp"

namespace tenon::cpu {
namespace {

class LogitsKernel : public NodeKernel {
 protected:
  LogitsKernel(const Machine& machine, const Group& group, size_t logits)
      : NodeKernel(machine, group),
        loops_(&row_loops(machine.isa)),
        classes_(shape(logits).back()),
        rows_(element_count(shape(logits + 1))),
        workers_(machine.workers(2 * rows_ * classes_, rows_)) {
    flops = 3 * static_cast<double>(rows_ * classes_);
  }

  // Checks the labels, and gives what the mean is divided by.
  int64_t count_labels(const int64_t* labels) const {
    int64_t count = 0;
    for (const int64_t label : std::span(labels, rows_)) {
      if (label == ignored_label) continue;
      if (label < 0 || label >= classes_) {
        fail(TN_INVALID, "label ", label, " is out of range: with ", classes_,
             " classes, a label is from 0 to ", classes_ - 1, ", or ", ignored_label,
             " to be ignored");
      }
      ++count;
    }
    return std::max<int64_t>(count, 1);
  }

  const RowLoops* const loops_;
  const int64_t classes_;
  const int64_t rows_;
  const int workers_;
};

class CrossEntropy final : public LogitsKernel {
 public:
  CrossEntropy(const Machine& machine, const Group& group) : LogitsKernel(machine, group, 0) {
    scratch_bytes = rows_ * sizeof(float);
  }

  void launch(const Launch& launch) override {
    const auto* labels = operand<int64_t>(launch, 1);
    const int64_t count = count_labels(labels);
    auto* losses = launch.scratch<float>();
    parallel_for(workers_, rows_, [&](Range rows, int) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const float* logits = operand(launch, 0) + row * classes_;
        const float largest = loops_->largest(logits, classes_);
        const float log_sum = std::log(loops_->sum_of_exp(logits, classes_, largest, nullptr));
        launch.out<float>(1)[row] = largest + log_sum;
        losses[row] = labels[row] == ignored_label ? 0 : log_sum - (logits[labels[row]] - largest);
      }
    });
    const double total = std::accumulate(losses, losses + rows_, 0.0);
    *launch.out<float>(0) = static_cast<float>(total / static_cast<double>(count));
  }
};

class CrossEntropyBackward final : public LogitsKernel {
 public:
  CrossEntropyBackward(const Machine& machine, const Group& group)
      : LogitsKernel(machine, group, 1) {
    may_overwrite(0, 1);
  }

  void launch(const Launch& launch) override {
    const auto* labels = operand<int64_t>(launch, 2);
    const float* log_sums = operand(launch, 3);
    const float weight = *operand(launch, 0) / static_cast<float>(count_labels(labels));
    parallel_for(workers_, rows_, [&](Range rows, int) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        float* gradient = launch.out<float>() + row * classes_;
        if (labels[row] == ignored_label) {
          std::fill_n(gradient, classes_, 0.F);
          continue;
        }
        loops_->scaled_exp(operand(launch, 1) + row * classes_, classes_, log_sums[row], weight,
                           gradient);
        gradient[labels[row]] -= weight;
      }
    });
  }
};

bool is_cross_entropy(const Graph& graph, const Node& node) {
  return (node.is("cross_entropy") || node.is("cross_entropy_backward")) &&
         node.attrs().size() == 0 && graph.value(node.input(0)).dtype() == DType::float32;
}

std::unique_ptr<Kernel> prepare_cross_entropy(const Machine& machine, const Group& group) {
  if (group.node().is("cross_entropy")) return make_kernel<CrossEntropy>(machine, group);
  return make_kernel<CrossEntropyBackward>(machine, group);
}

}  // namespace

constinit const Family cross_entropy_family{is_cross_entropy, prepare_cross_entropy};

}  // namespace tenon::cpu
