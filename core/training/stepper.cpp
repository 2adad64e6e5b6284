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
      rate_(Tensor::empty(trainer.model.runtime(), DType::float32, {})),
      number_(Tensor::empty(trainer.model.runtime(), DType::int64, {})) {}

Tensors Stepper::inputs_for(const Batch& batch) const {
  Tensors inputs = flatten(batch);
  inputs.insert(inputs.end(), {rate_, number_});
  return inputs;
}

const Stepper::Prepared& Stepper::prepare(const Batch& example) {
  // A listener that was added since may want to see more.
  std::string key = cat(flatten(example), trainer_.listeners.size());
  if (const auto found = prepared_.find(key); found != prepared_.end()) return found->second;
  if (prepared_.size() == most_prepared) prepared_.clear();

  const tn_mode mode{sizeof mode, 1, trainer_.settings.frozen_batch_norm,
                     trainer_.random_state.get(), nullptr};
  Prepared prepared;
  prepared.step = build_step({trainer_.model, objective_, trainer_.optimizer, trainer_.listeners,
                              trainer_.collector, mode},
                             example);
  prepared.program = LoadedProgram(*trainer_.executor.get(), prepared.step.graph);
  prepared.program.plan(inputs_for(example));
  return prepared_.emplace(std::move(key), std::move(prepared)).first->second;
}

void Stepper::run(const Prepared& prepared, const Batch& batch, tn_training_event& event) {
  *rate_.mutable_data<float>() = static_cast<float>(event.learning_rate);
  *number_.mutable_data<int64_t>() = trainer_.updates + 1;

  Observer observer{trainer_.listeners, prepared.step, event};
  const Tensors outputs = prepared.program.run(inputs_for(batch), Observer::observe, &observer);
  ++trainer_.updates;
  event.loss = outputs[0].item();
  require(std::isfinite(event.loss), "the loss is ", event.loss, " at iteration ", event.iteration,
          "; look for such values in the data, or try a lower learning rate");

  tn_gc_occasionally(trainer_.model.runtime().get());
  const Clock::time_point now = Clock::now();
  event.milliseconds =
      std::chrono::duration<double, std::milli>(now - std::exchange(last_step_ended_, now)).count();
  event.type = TN_ON_ITERATION;
  trainer_.listeners.notify(event);
}

}  // namespace tenon::core
