// The graph executor plans a graph once for each set of input shapes, and replays the plan:
//
//   specialise -> claims.hpp -> compile.hpp -> memory_plan.hpp, under budget.hpp -> plan.hpp
#include <tenon/plugin/executor.hpp>

#include "budget.hpp"

namespace tenon::planner {
namespace {

/// The plans of all of an executor's programs.
class PlanCache {
 public:
  PlanCache(Resources& resources, size_t most_each)
      : resources_(resources), most_each_(most_each), budget_(resources, plans_) {}

  void run(const Graph& graph, const tn_run& run) {
    Plan& plan = find(graph, run.inputs);
    budget_.admit(plan);
    plan.run(run);
  }

  Dict report(const Graph& graph, tn_tensor* const* inputs) {
    Plan& plan = find(graph, inputs);
    return plan.report().clone().merge(budget_.report(plan));
  }

  void forget(const Graph& graph) {
    plans_.remove_if([&](const Plan& plan) { return plan.is_for(graph); });
  }

 private:
  Plan& find(const Graph& graph, tn_tensor* const* handles) {
    const std::span inputs = borrow(handles, graph.inputs().size());
    const auto found = std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) {
      return plan.is_for(graph) && plan.accepts(inputs);
    });
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
    } else {
      size_t seen = 0;
      plans_.remove_if(
          [&](const Plan& plan) { return plan.is_for(graph) && ++seen >= most_each_; });
      plans_.emplace_front(graph, inputs, resources_);
    }
    plans_.front().expect(inputs);
    return plans_.front();
  }

  Resources& resources_;
  size_t most_each_;
  std::list<Plan> plans_;  ///< the last used first
  Budget budget_;
};

class PlannedProgram final : public Program {
 public:
  PlannedProgram(Graph graph, PlanCache& cache) : graph_(std::move(graph)), cache_(cache) {}
  ~PlannedProgram() override { cache_.forget(graph_); }

  void run(const tn_run& run) override { cache_.run(graph_, run); }
  Dict plan(tn_tensor* const* inputs) override { return cache_.report(graph_, inputs); }

 private:
  Graph graph_;
  PlanCache& cache_;
};

class GraphExecutor final : public Executor {
 public:
  GraphExecutor(RuntimeRef runtime, const Dict& options)
      : resources_(runtime), cache_(resources_, options.at<size_t>("plans")) {
    if (const std::string path = runtime.option_text("profile"); !path.empty())
      resources_.profile.emplace(runtime, path);
  }

  std::unique_ptr<Program> load(const Graph& graph) override {
    return std::make_unique<PlannedProgram>(graph, cache_);
  }

 private:
  Resources resources_;
  PlanCache cache_;
};

}  // namespace
}  // namespace tenon::planner

TENON_PLUGIN("graph", "0.1.0", registrar) {
  registrar.add<tenon::planner::GraphExecutor>(
      "graph", "Plans kernels and memory once, and replays the plan",
      {{"plans", TN_OPTION_INT, "8", "How many sets of input shapes a model keeps plans for",
        TN_OPTION_POSITIVE}});
}
