// The graph executor plans a graph once for each set of input shapes, and replays the plan:
//
//   specialise -> claims.hpp -> compile.hpp -> schedule.hpp -> storage.hpp -> plan.hpp
#include <list>
#include <tenon/plugin/executor.hpp>

#include "plan.hpp"

namespace tenon::planner {
namespace {

class PlannedProgram final : public Program {
 public:
  PlannedProgram(Graph graph, Resources& resources, size_t most_plans)
      : graph_(std::move(graph)), resources_(resources), most_plans_(most_plans) {}

  void run(const tn_run& run) override { plan_for(run.inputs).run(run); }
  Dict plan(tn_tensor* const* inputs) override { return plan_for(inputs).report().clone(); }

 private:
  Plan& plan_for(tn_tensor* const* handles) {
    const std::span inputs = borrow(handles, graph_.inputs().size());
    const auto found = std::find_if(plans_.begin(), plans_.end(),
                                    [&](const Plan& plan) { return plan.accepts(inputs); });
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
    } else {
      if (plans_.size() == most_plans_) plans_.pop_back();
      plans_.emplace_front(graph_, inputs, resources_);
    }
    return plans_.front();
  }

  Graph graph_;
  Resources& resources_;
  size_t most_plans_;
  std::list<Plan> plans_;  ///< the last used first
};

class GraphExecutor final : public Executor {
 public:
  GraphExecutor(RuntimeRef runtime, const Dict& options)
      : resources_(runtime),
        most_plans_(options.at<size_t>("plans")),
        profile_path_(runtime.option_text("profile")) {
    if (!profile_path_.empty()) resources_.profile.emplace();
  }

  ~GraphExecutor() override {
    if (!resources_.profile) return;
    tn_error* error = guard([&] { resources_.profile->report(resources_.runtime, profile_path_); });
    if (error) tn_log(resources_.runtime.get(), TN_LOG_ERROR, tn_error_message(error));
    tn_error_release(error);
  }

  std::unique_ptr<Program> load(const Graph& graph) override {
    return std::make_unique<PlannedProgram>(graph, resources_, most_plans_);
  }

 private:
  Resources resources_;
  size_t most_plans_;
  std::string profile_path_;
};

}  // namespace
}  // namespace tenon::planner

TENON_PLUGIN("graph", "0.1.0", registrar) {
  registrar.add<tenon::planner::GraphExecutor>(
      "graph", "Plans kernels and memory once, and replays the plan",
      {{"plans", TN_OPTION_INT, "8", "How many sets of input shapes a model keeps plans for",
        TN_OPTION_POSITIVE}});
}
