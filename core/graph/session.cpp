#include <list>
#include <mutex>

#include "arguments.hpp"
#include "graph/feeding.hpp"
#include "graph/paths.hpp"
#include "graph/refusal.hpp"
#include "graph/usual_inputs.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

constexpr size_t most_variants = 16;

/// The model, as it runs from tensors of these names.
struct Variant {
  Variant(const Graph& whole, const tn_executor& executor, std::vector<std::string> given_names)
      : names(std::move(given_names)), model(fed_with(whole, names)), program(executor, model) {}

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

  Tensors run(const Tensors& inputs) {
    if (surveys) check_budget(model, program.plan(inputs));
    try {
      return program.run(inputs);
    } catch (const Error& error) {
      // The plan's report tells more of what takes the room.
      if (error.code() == TN_OUT_OF_MEMORY) check_budget(model, program.plan(inputs));
      throw;
    }
  }

  const std::vector<std::string> names;
  const Graph model;
  const bool surveys = model.runtime().option("memory_survey").as_int != 0;
  ModelProgram program;
};

}  // namespace

struct tn_session {
  explicit tn_session(tn_graph* graph) : model(graph), executor(start_executor(model.runtime())) {}

  Variant& variant_for(const Dict& inputs) {
    std::vector<std::string> names = inputs.keys();
    std::ranges::sort(names);
    const auto found = std::ranges::find(variants, names, &Variant::names);
    if (found != variants.end()) return *found;
    if (variants.size() == most_variants) variants.pop_front();
    return variants.emplace_back(model, *executor.get(), std::move(names));
  }

  const Graph model;
  std::mutex turn;
  const Instance<tn_executor> executor;
  std::list<Variant> variants;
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
    Variant& variant = session->variant_for(Dict(inputs));
    const Tensors results = variant.run(variant.in_order(Dict(inputs)));
    Dict named;
    for (size_t index = 0; index < results.size(); ++index)
      named.set(session->model.info().output_names[index], results[index]);
    *outputs = named.hand_over();
  });
}

tn_error* tn_session_plan(tn_session* session, const tn_dict* inputs, tn_dict** report) {
  return guard([&] {
    given(report, "the result");
    const std::lock_guard lock(given(session, "the session")->turn);
    Variant& variant = session->variant_for(Dict(inputs));
    *report = variant.program.plan(variant.in_order(Dict(inputs))).hand_over();
  });
}
