#include "training/stepper.hpp"

#include <cmath>

#include "training/trainer.hpp"

namespace tenon::core {
namespace {

constexpr size_t most_prepared = 64;

/// Tells the listeners of what a step's observations show.
struct Observer {
  const Listeners& listeners;
  const StepGraph& step;
  tn_training_event event;

  static tn_error* observe(void* context, int64_t point, tn_tensor* const* tensors,
                           uint64_t count) {
    return guard([&] {
      Observer& self = *static_cast<Observer*>(context);
      const auto& names = point == TN_ON_FORWARD ? self.step.activations : self.step.gradients;
      Dict named;
      for (uint64_t index = 0; index < count; ++index)
        named.set(names.at(index).c_str(), Tensor(tensors[index]));
      self.event.type = point;
      self.event.tensors = named.get();
      self.listeners.notify(self.event);
    });
  }
};

}  // namespace

Stepper::Stepper(tn_trainer& trainer, Objective objective)
    : trainer_(trainer),
      objective_(std::move(objective)),
      mode_{sizeof mode_, 1, trainer.settings.frozen_batch_norm, trainer.random_state.get(),
            nullptr,      0},
      rate_(Tensor::empty(trainer.model.runtime(), DType::float32, {})),
      number_(Tensor::empty(trainer.model.runtime(), DType::int64, {})),
      terms_(Tensor::empty(trainer.model.runtime(), DType::float32, {})) {}

bool Stepper::accumulates() const { return trainer_.settings.accumulate > 1; }

StepParts Stepper::parts() {
  return {trainer_.model,
          objective_,
          trainer_.optimizer,
          trainer_.listeners,
          trainer_.collector,
          mode_,
          accumulates() ? &sums_ : nullptr};
}

Tensors Stepper::inputs_for(const Batch& batch) const {
  Tensors inputs = flatten(batch);
  inputs.insert(inputs.end(), {rate_, number_});
  return inputs;
}

Paths& Stepper::paths() {
  // A listener that was added since may want to see more.
  if (!paths_ || listener_count_ != trainer_.listeners.size()) {
    listener_count_ = trainer_.listeners.size();
    paths_.emplace(with_step_outputs(parts()), mode_, *trainer_.executor.get(),
                   Cutter::Extent::needed);
  }
  return *paths_;
}

bool Stepper::needs_values(const Batch& example) { return paths().needs_values(example.inputs); }

std::shared_ptr<const Stepper::Prepared> Stepper::prepare(const Batch& example) {
  // Finding the path updates nothing, so the step draws the same dropout masks again.
  const Graph path = paths().specialize(example.inputs);
  const std::string key = cat(flatten(example), reinterpret_cast<uintptr_t>(path.get()));
  if (const auto found = prepared_.find(key); found != prepared_.end()) return found->second;
  if (prepared_.size() == most_prepared) prepared_.clear();

  Prepared prepared;
  prepared.path = path;
  prepared.step = build_step(parts(), example, path, !paths().askers().empty());
  prepared.program = LoadedProgram(*trainer_.executor.get(), prepared.step.graph);
  prepared.program.plan(inputs_for(example));
  if (accumulates()) {
    update_.step = build_update(parts());
    update_.program = LoadedProgram(*trainer_.executor.get(), update_.step.graph);
    update_.program.plan(Tensors{terms_, rate_, number_});
  }
  return prepared_[key] = std::make_shared<Prepared>(std::move(prepared));
}

Tensors Stepper::perform(const Prepared& prepared, const Tensors& inputs,
                         const tn_training_event& event) {
  *rate_.mutable_data<float>() = static_cast<float>(event.learning_rate);
  *number_.mutable_data<int64_t>() = trainer_.updates + 1;
  Observer observer{trainer_.listeners, prepared.step, event};
  return prepared.program.run(inputs, Observer::observe, &observer);
}

void Stepper::run(const Prepared& prepared, const Batch& batch, const tn_training_event& event) {
  const Tensors outputs = perform(prepared, inputs_for(batch), event);
  latest_loss_ = outputs[0].item();
  require(std::isfinite(latest_loss_), "the loss is ", latest_loss_, " at iteration ",
          event.iteration, "; look for such values in the data, or try a lower learning rate");
  const double terms = accumulates() ? outputs[1].item() : 1;
  loss_sum_ += latest_loss_ * terms;
  term_count_ += terms;
  rows_ += event.rows;
  ++batches_;
}

void Stepper::finish_step(tn_training_event& event) {
  const double terms = std::max(std::exchange(term_count_, 0), 1.0);
  event.loss = std::exchange(loss_sum_, 0) / terms;
  event.rows = std::exchange(rows_, 0);
  batches_ = 0;
  if (accumulates()) {
    *terms_.mutable_data<float>() = static_cast<float>(terms);
    perform(update_, {terms_, rate_, number_}, event);
  }
  ++trainer_.updates;

  tn_gc_occasionally(trainer_.model.runtime().get());
  const Clock::time_point now = Clock::now();
  event.milliseconds =
      std::chrono::duration<double, std::milli>(now - std::exchange(last_step_ended_, now)).count();
  event.type = TN_ON_ITERATION;
  trainer_.listeners.notify(event);
}

}  // namespace tenon::core
