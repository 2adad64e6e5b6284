// The eager executor runs one op at a time, and decides as it goes what to keep in memory. It comes
// as the runtime's interpreter, for the ops that a program issues, and as an executor of graphs:
//
//   interpreter.hpp -> recipe_book.hpp -> job.hpp -> worker.hpp -> machine.hpp -> store.hpp
//   script.hpp -> script_run.hpp -> recipe_book.hpp -> job.hpp -> machine.hpp -> store.hpp
#include <tenon/plugin/executor.hpp>

#include "interpreter.hpp"
#include "script_run.hpp"

namespace tenon::eager {
namespace {

// A script is cheap to make again, but keeps its folded constants.
constexpr size_t most_scripts = 8;

class EagerProgram final : public Program {
 public:
  EagerProgram(Graph graph, const Dict& settings, Machine& machine, RecipeBook& recipes,
               std::optional<Profile>& profile)
      : graph_(std::move(graph)),
        discipline_(settings),
        machine_(machine),
        recipes_(recipes),
        profile_(profile) {}

  void run(const tn_run& run) override {
    const Stopwatch stopwatch(profile_, run);
    Entry& entry = entry_for(run.inputs);
    const uint64_t before = machine_.counts.recomputed_ops;
    run_script(entry.script, run, stopwatch, machine_, recipes_);
    entry.recomputed_ops = machine_.counts.recomputed_ops - before;
  }

  Dict plan(tn_tensor* const* inputs) override {
    const Entry& entry = entry_for(inputs);
    Dict report = entry.script.report.clone();
    if (entry.recomputed_ops) report.set("recomputed_ops", *entry.recomputed_ops);
    return report;
  }

 private:
  struct Entry {
    Script script;
    std::optional<uint64_t> recomputed_ops{};  ///< in its last run
  };

  Entry& entry_for(tn_tensor* const* handles) {
    const std::span inputs = borrow(handles, graph_.inputs().size());
    const auto found = std::ranges::find_if(
        entries_, [&](const Entry& entry) { return same_types(inputs, entry.script.inputs); });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      if (entries_.size() == most_scripts) entries_.pop_back();
      entries_.push_front({Script(graph_, discipline_, inputs, machine_.backends())});
    }
    return entries_.front();
  }

  Graph graph_;
  Discipline discipline_;
  Machine& machine_;
  RecipeBook& recipes_;
  std::optional<Profile>& profile_;
  std::list<Entry> entries_;  ///< the last used first
};

class EagerExecutor final : public Executor {
 public:
  EagerExecutor(RuntimeRef runtime, const Dict& options)
      : machine_(runtime),
        recipes_(runtime, machine_.backends(), options.at<size_t>("kernels"), false) {
    if (const std::string path = runtime.option_text("profile"); !path.empty())
      profile_.emplace(runtime, path);
  }

  std::unique_ptr<Program> load(const Graph& graph, const Dict& settings) override {
    return std::make_unique<EagerProgram>(graph, settings, machine_, recipes_, profile_);
  }

 private:
  Machine machine_;
  RecipeBook recipes_;
  std::optional<Profile> profile_;
};

Interpreter& self(void* state) { return *static_cast<Interpreter*>(state); }
Value& value_at(void* value) { return *static_cast<Value*>(value); }

}  // namespace

tn_interpreter Interpreter::to_c(std::unique_ptr<Interpreter> interpreter) {
  auto table = owning<tn_interpreter>(std::move(interpreter));
  table.destroy = [](void* state) {
    // A thread cannot wait for itself: the last reference may go in a callback of a buffer.
    if (!self(state).is_reentered()) return delete &self(state);
    std::thread([state] { delete &self(state); }).detach();
  };
  table.apply = [](void* state, const tn_call* call, tn_tensor** outputs) {
    return guard([&] {
      self(state).apply(Call(call), {reinterpret_cast<Tensor*>(outputs), call->output_count});
    });
  };
  table.assign = [](void* state, tn_tensor* previous, tn_tensor* next, tn_tensor** held) {
    return guard([&] { *held = self(state).assign(Tensor(previous), Tensor(next)).hand_over(); });
  };
  table.isolate = [](void* state, tn_tensor* tensor) {
    return guard([&] { self(state).isolate(Tensor(tensor)); });
  };
  table.read = [](void* state, void* value, tn_device* device, tn_tensor** data) {
    return guard([&] { *data = self(state).read(value_at(value), device).hand_over(); });
  };
  table.wait = [](void* state, void* value) {
    return guard([&] { self(state).wait(value_at(value)); });
  };
  table.drop = [](void* state, void* value) {
    return guard([&] { self(state).drop(value_at(value)); });
  };
  table.collect = [](void* state, void* value) {
    return guard([&] { self(state).collect(value_at(value)); });
  };
  table.release = [](void* state, void* value) { self(state).release(&value_at(value)); };
  table.finish = [](void* state, uint32_t report) {
    return guard([&] { self(state).finish(report); });
  };
  table.reclaim = [](void* state, tn_device* device, uint64_t bytes) {
    uint32_t freed = 0;
    tn_error_release(guard([&] { freed = self(state).reclaim(device, bytes); }));
    return freed;
  };
  table.figures = [](void* state, tn_dict** figures) {
    return guard([&] { *figures = self(state).figures().hand_over(); });
  };
  return table;
}

}  // namespace tenon::eager

TENON_PLUGIN("eager", "0.1.0", registrar) {
  const tenon::Option kernels{"kernels", TN_OPTION_INT, "2048",
                              "How many prepared kernels it keeps", TN_OPTION_POSITIVE};
  registrar.add<tenon::eager::EagerExecutor>(
      "eager", "Interprets a graph node by node, and evicts as it goes", {kernels});
  registrar.add<tenon::eager::Interpreter>(
      "eager", "Runs a program's ops on a worker thread",
      {kernels,
       {"queue", TN_OPTION_INT, "256", "How many ops may wait for the worker",
        TN_OPTION_POSITIVE}});
}
