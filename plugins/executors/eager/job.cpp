#include "job.hpp"

namespace tenon::eager {
namespace {

Value add_output(Job& job, const FormPtr& form, Store& store) {
  Held storage = store.create(form->placement.device, form->placement.layout.bytes);
  storage->is_in_workspace = job.workspace != nullptr;
  job.outputs.push_back({storage});
  return {std::move(storage), 0, form};
}

}  // namespace

Job::Job(RecipePtr what, const Occasion& occasion)
    : recipe(std::move(what)),
      label(or_empty(occasion.label)),
      thread(occasion.thread),
      workspace(occasion.workspace),
      records(occasion.records) {}

Job::Job(const Record& record, ThreadId asker)
    : recipe(record.recipe), label(record.label), thread(asker), is_repeat(true) {
  for (const Link& input : record.inputs) inputs.push_back({Held(input.storage), input.offset});
  for (Storage* output : record.outputs) outputs.push_back({Held(output)});
}

void Job::count_locks(int change) {
  for (const Input& input : inputs) input.storage->locks += change;
  for (const Output& output : outputs) {
    if (output.storage) output.storage->locks += change;
  }
}

Value add_route(Jobs& jobs, const Route& route, Value value, const Occasion& occasion) {
  for (const RecipePtr& move : route) {
    Store& store = value.storage->store;
    Job& job = jobs.emplace_back(move, occasion);
    job.workspace = nullptr;
    job.inputs.push_back({std::move(value.storage), value.offset});
    value = add_output(job, move->outputs[0].form, store);
  }
  return value;
}

void add_op(Jobs& jobs, const RecipePtr& recipe, std::span<Value> inputs, std::span<Value> outputs,
            const Occasion& occasion, Store& store) {
  Job job(recipe, occasion);
  job.inputs.reserve(recipe->routes.size());
  for (Value& input : inputs) {
    if (!input.form) continue;
    Value ready = add_route(jobs, recipe->routes[job.inputs.size()], std::move(input), occasion);
    job.inputs.push_back({std::move(ready.storage), ready.offset});
  }
  job.outputs.reserve(outputs.size());
  for (Value& value : outputs) {
    const Recipe::Output& output = recipe->outputs[job.outputs.size()];
    if (output.view) {
      const Job::Input& viewed = job.inputs.at(output.view->input);
      value = {viewed.storage, viewed.offset + output.view->byte_offset, output.form};
      job.outputs.emplace_back();
    } else {
      value = add_output(job, output.form, store);
    }
  }
  if (recipe->kind == Recipe::Kind::op) jobs.push_back(std::move(job));
}

}  // namespace tenon::eager
