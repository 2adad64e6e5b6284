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

  void run(const Order& order, const tn_run& run) {
    const Stopwatch stopwatch(resources_.profile, run);
    Plan& plan = find(order, run.inputs);
    budget_.admit(plan);
    plan.run(run, stopwatch);
  }

  Dict report(const Order& order, tn_tensor* const* inputs) {
    Plan& plan = find(order, inputs);
    return plan.report().clone().merge(budget_.report(plan));
  }

  void forget(const Order& order) {
    plans_.remove_if([&](const Plan& plan) { return plan.is_for(order); });
  }

 private:
  Plan& find(const Order& order, tn_tensor* const* handles) {
    const std::span inputs = borrow(handles, order.graph.inputs().size());
    const auto found = std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) {
      return plan.is_for(order) && plan.accepts(inputs);
    });
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
    } else {
      size_t seen = 0;
      plans_.remove_if(
          [&](const Plan& plan) { return plan.is_for(order) && ++seen >= most_each_; });
      plans_.emplace_front(order, inputs, resources_);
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
  PlannedProgram(Order order, PlanCache& cache) : order_(std::move(order)), cache_(cache) {}
  ~PlannedProgram() override { cache_.forget(order_); }

  void run(const tn_run& run) override { cache_.run(order_, run); }
  Dict plan(tn_tensor* const* inputs) override { return cache_.report(order_, inputs); }

 private:
  Order order_;
  PlanCache& cache_;
};

class GraphExecutor final : public Executor {
 public:
  GraphExecutor(RuntimeRef runtime, const Dict& options)
      : resources_(runtime), cache_(resources_, options.at<size_t>("plans")) {
    if (const std::string path = runtime.option_text("profile"); !path.empty())
      resources_.profile.emplace(runtime, path);
  }

  std::unique_ptr<Program> load(const Graph& graph, const Dict& settings) override {
    return std::make_unique<PlannedProgram>(Order{graph, Discipline(settings)}, cache_);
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
