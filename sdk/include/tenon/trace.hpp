// Recording the ops that a thread issues as a graph.
#pragma once

#include <tenon/builder.hpp>
#include <tenon/graph.hpp>

namespace tenon {

///   Trace trace(runtime);
///   const Tensor x = trace.input("x", example, {"batch", ""});
///   trace.output("y", relu(x));
///   const Graph graph = trace.finish();
class Trace {
 public:
  explicit Trace(RuntimeRef runtime) { check(tn_trace_begin(runtime.get(), &trace_)); }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() {
    if (trace_) tn_error_release(tn_trace_end(trace_, nullptr));
  }

  /// Axes beyond `dim_names`, like those named "", keep the example's extent.
  Tensor input(const std::string& name, const Tensor& example,
               std::vector<std::string> dim_names = {}) {
    dim_names.resize(example.rank());
    Tensor symbol;
    check(tn_trace_input(trace_, name.c_str(), example.get(), c_strings(dim_names).data(),
                         symbol.out()));
    return symbol;
  }
  void output(const std::string& name, const Tensor& tensor,
              std::vector<std::string> dim_names = {}) {
    dim_names.resize(tensor.rank());
    check(tn_trace_output(trace_, name.c_str(), tensor.get(), c_strings(dim_names).data()));
  }
  void observe(int64_t point, std::span<const Tensor> tensors) {
    check(tn_trace_observe(trace_, point, handles(tensors), tensors.size()));
  }

  Graph finish() {
    Graph graph;
    check(tn_trace_end(std::exchange(trace_, nullptr), graph.out()));
    return graph;
  }

 private:
  tn_trace* trace_ = nullptr;
};

}  // namespace tenon
