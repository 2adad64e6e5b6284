// The core's hold on an executor plugin and on its programs.
#pragma once

#include <tenon/graph.hpp>
#include <tenon/workspace.hpp>

#include "autograd/context.hpp"

namespace tenon::core {

class LoadedProgram {
 public:
  using Observer = decltype(tn_run::observe);

  LoadedProgram() = default;
  LoadedProgram(const tn_executor& executor, const Graph& graph)
      : runtime_(graph.info().runtime), output_count_(graph.outputs().size()) {
    const OutsideWorkspaces outside{RuntimeRef(runtime_)};
    check(executor.load(executor.state, graph.get(), program_.out()));
    if (!program_->run) fail(TN_INTERNAL, "the executor gave a program that cannot be run");
  }

  Tensors run(std::span<const Tensor> inputs, Observer observe = nullptr,
              void* context = nullptr) const {
    const RecordingScope pause(RuntimeRef(runtime_), false);
    const OutsideWorkspaces outside{RuntimeRef(runtime_)};
    Tensors outputs(output_count_);
    const tn_run run{sizeof run, handles(inputs), out_handles(outputs), observe, context};
    check(program_->run(program_->state, &run));
    return outputs;
  }

  Dict plan(std::span<const Tensor> inputs) const {
    const OutsideWorkspaces outside{RuntimeRef(runtime_)};
    Dict report;
    if (program_->plan) check(program_->plan(program_->state, handles(inputs), report.out()));
    return report;
  }

 private:
  tn_runtime* runtime_ = nullptr;
  size_t output_count_ = 0;
  Instance<tn_program> program_;
};

/// The one that the option `executor` names. It must outlive its programs.
inline Instance<tn_executor> start_executor(RuntimeRef runtime) {
  auto executor =
      runtime.create<tn_executor>(TN_EXECUTOR_INTERFACE, runtime.option_text("executor"));
  if (!executor->load) fail(TN_INTERNAL, "the executor has no load callback");
  return executor;
}

}  // namespace tenon::core
