// Tracing a function, to save it or to have an executor run it as a whole.
#pragma once

#include <map>
#include <tenon/autograd.hpp>
#include <tenon/model.hpp>
#include <tenon/trace.hpp>
#include <tenon/workspace.hpp>

namespace tenon {

namespace detail {

inline Tensors as_list(Tensors tensors) { return tensors; }
inline Tensors as_list(const Tensor& tensor) { return {tensor}; }

}  // namespace detail

/// A model of one input "x" and one output "y", whose first axes are left open as "batch". It is
/// traced in inference mode; Trainer can still train it. For anything else there is Trace.
template <class Function>
Graph trace_model(Function&& function, const Tensor& example) {
  const TrainingMode inference(false, example.runtime());
  const OutsideWorkspaces lasting(example.runtime());
  Trace trace(example.runtime());
  trace.output("y", function(trace.input("x", example, {"batch"})), {"batch"});
  return trace.finish();
}

/// A function of tensors that gives a Tensor, Tensors or nothing. It is traced at the first call
/// with each set of types and shapes, and for each value of the training flag; the executor that
/// the option `executor` names then runs that graph.
///
/// Ops, assignments to variables and random draws happen at every call. The C++ around them runs
/// only in tracing, where no tensor's elements can be read. No history or stored gradient goes in
/// or out, so a training step has its collector, backward pass and optimizer inside.
template <class Function>
class Compiled {
 public:
  explicit Compiled(Function function) : function_(std::move(function)) {}

  template <std::derived_from<Tensor>... Inputs>
  auto operator()(const Inputs&... inputs) {
    using Result = std::decay_t<std::invoke_result_t<Function&, const Inputs&...>>;
    const Tensors arguments{inputs...};
    Dict named;
    for (const Tensor& argument : arguments)
      named.set(cat("input_", named.size()).c_str(), argument.to_host());
    const Dict results = session_for(arguments, std::index_sequence_for<Inputs...>()).run(named);

    Tensors outputs;
    for (size_t index = 0; index < results.size(); ++index)
      outputs.push_back(results.at<Tensor>(results.entry(index).key));
    if constexpr (std::derived_from<Result, Tensor>) {
      return outputs[0];
    } else if constexpr (!std::is_void_v<Result>) {
      return outputs;
    }
  }

 private:
  static constexpr size_t most_sessions = 64;

  template <size_t... Place>
  const Session& session_for(const Tensors& arguments, std::index_sequence<Place...> /*places*/) {
    const RuntimeRef runtime = arguments.empty() ? current_runtime() : arguments[0].runtime();
    const std::string key = cat(arguments, is_training(runtime));
    if (const auto found = sessions_.find(key); found != sessions_.end()) return found->second;
    if (sessions_.size() == most_sessions) sessions_.clear();

    const OutsideWorkspaces lasting(runtime);
    Trace trace(runtime);
    Tensors symbols;
    for (const Tensor& argument : arguments)
      symbols.push_back(trace.input(cat("input_", symbols.size()), argument));
    if constexpr (std::is_void_v<decltype(function_(symbols[Place]...))>) {
      function_(symbols[Place]...);
    } else {
      size_t count = 0;
      for (const Tensor& output : detail::as_list(function_(symbols[Place]...)))
        trace.output(cat("output_", count++), output);
    }
    return sessions_.emplace(key, Session(trace.finish())).first->second;
  }

  Function function_;
  std::map<std::string, Session> sessions_;
};

template <class Function>
Compiled<Function> compile(Function function) {
  return Compiled<Function>(std::move(function));
}

}  // namespace tenon
