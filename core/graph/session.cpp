#include <mutex>

#include "arguments.hpp"
#include "graph/execution.hpp"
#include "graph/refusal.hpp"
#include "graph/usual_inputs.hpp"

using namespace tenon;
using namespace tenon::core;

struct tn_session {
  explicit tn_session(tn_graph* graph)
      : model(graph), executor(start_executor(model.runtime())), program(*executor.get(), model) {}

  Tensors in_order(const Dict& inputs) const {
    std::vector<NamedTensor> offered;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const char* name = inputs.entry(index).key;
      offered.push_back({name, inputs.at<Tensor>(name)});
      require(offered.back().tensor.info().runtime == model.runtime().get(), "the input \"", name,
              "\" belongs to another runtime");
    }
    add_usual_inputs(model, offered);
    Tensors ordered;
    for (const size_t place : match_inputs(model, offered, "the data"))
      ordered.push_back(offered[place].tensor);
    return ordered;
  }

  Tensors run(const Tensors& inputs) const {
    if (surveys) check_budget(model, program.plan(inputs));
    try {
      return program.run(inputs);
    } catch (const Error& error) {
      // The plan's report tells more of what takes the room.
      if (error.code() == TN_OUT_OF_MEMORY) check_budget(model, program.plan(inputs));
      throw;
    }
  }

  const Graph model;
  const bool surveys = model.runtime().option("memory_survey").as_int != 0;
  std::mutex turn;
  const Instance<tn_executor> executor;
  const LoadedProgram program;
};

tn_error* tn_session_create(tn_graph* model, tn_session** session) {
  return guard([&] {
    given(session, "the result");
    *session = new tn_session(given(model, "the model"));
  });
}

void tn_session_release(tn_session* session) { delete session; }

tn_error* tn_session_run(tn_session* session, const tn_dict* inputs, tn_dict** outputs) {
  return guard([&] {
    given(outputs, "the result");
    const std::lock_guard lock(given(session, "the session")->turn);
    const Tensors results = session->run(session->in_order(Dict(inputs)));
    Dict named;
    for (size_t index = 0; index < results.size(); ++index)
      named.set(session->model.info().output_names[index], results[index]);
    *outputs = named.detach();
  });
}

tn_error* tn_session_plan(tn_session* session, const tn_dict* inputs, tn_dict** report) {
  return guard([&] {
    given(report, "the result");
    const std::lock_guard lock(given(session, "the session")->turn);
    *report = session->program.plan(session->in_order(Dict(inputs))).detach();
  });
}
