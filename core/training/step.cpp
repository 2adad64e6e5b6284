#include "training/step.hpp"

namespace tenon::core {
namespace {

class Recording {
 public:
  Recording(RuntimeRef runtime, const std::string& spec, const Tensors& watched)
      : collector_(runtime.create<tn_collector>(TN_COLLECTOR_INTERFACE, spec)), watched_(watched) {
    if (!collector_->set_recording || !collector_->watch || !collector_->gradients)
      fail(TN_INTERNAL, "the collector lacks a callback");
    for (const Tensor& tensor : watched) check(collector_->watch(collector_->state, tensor.get()));
    check(collector_->set_recording(collector_->state, 1));
  }

  /// Ends the recording.
  Tensors gradients_of(const Tensor& head) const {
    check(collector_->set_recording(collector_->state, 0));
    const tn_gradient_request request{sizeof request,    head.get(),      nullptr,
                                      handles(watched_), watched_.size(), 0};
    Tensors gradients(watched_.size());
    check(collector_->gradients(collector_->state, &request, out_handles(gradients)));
    return gradients;
  }

 private:
  Instance<tn_collector> collector_;
  const Tensors& watched_;
};

std::vector<std::string> wanted_activations(const Graph& model, const Listeners& listeners) {
  std::vector<std::string> names;
  for (ValueId id = 0; id < model.value_count(); ++id) {
    const Value value = model.value(id);
    if (!value->tensor && listeners.want_activation(value->name)) names.push_back(value.name());
  }
  for (const std::string& name : model.output_names()) {
    if (model.value(model.find(name)).name() != name && listeners.want_activation(name.c_str()))
      names.push_back(name);
  }
  return names;
}

}  // namespace

StepGraph build_step(const StepParts& parts, const Batch& example) {
  const auto& [model, objective, optimizer, listeners, collector, mode] = parts;
  const RuntimeRef runtime = model.runtime();
  const ModeScope training(runtime, mode);

  // Simplified before it is differentiated, so that composites bring their own gradients.
  StepGraph step;
  step.activations = wanted_activations(model, listeners);
  std::vector<std::string> fetched{objective.prediction()};
  fetched.insert(fetched.end(), step.activations.begin(), step.activations.end());
  const Graph forward = model.select(fetched).specialize(example.inputs);
  const Tensors weights = optimizer.trainable(forward);

  Trace trace(runtime);
  const Batch batch = trace_batch(trace, example);
  const Tensor rate = trace.input("", Tensor::placeholder(runtime, DType::float32, {}));
  const Tensor number = trace.input("", Tensor::placeholder(runtime, DType::int64, {}));

  const Recording recording(runtime, collector, weights);
  const Tensors values = forward.replay(batch.inputs);
  const Tensor loss = objective.score(values[0], batch).loss;
  step.classes = objective.classes(values[0]);
  trace.output("loss", loss);
  if (listeners.want(TN_ON_FORWARD)) {
    // The prediction comes first, and only once.
    Tensors shown;
    size_t next = 1;
    for (const std::string& name : step.activations)
      shown.push_back(values[name == objective.prediction() ? 0 : next++]);
    trace.observe(TN_ON_FORWARD, shown);
  }

  Tensors gradients = in_context(model.source(), [&] { return recording.gradients_of(loss); });
  for (size_t index = 0; index < weights.size(); ++index) {
    if (gradients[index]) step.trained.push_back(weights[index]);
  }
  std::erase_if(gradients, [](const Tensor& gradient) { return !gradient; });
  require(!gradients.empty(), model.source(),
          ": the loss depends on no weight that can be trained");

  const auto show_gradients = [&](uint64_t event) {
    if (!parts.listeners.want(event)) return;
    Tensors shown;
    step.gradients.clear();
    for (size_t index = 0; index < gradients.size(); ++index) {
      if (!parts.listeners.want_gradient(step.trained[index].info().name)) continue;
      shown.push_back(gradients[index]);
      step.gradients.push_back(step.trained[index].name());
    }
    trace.observe(static_cast<int64_t>(event), shown);
  };
  show_gradients(TN_ON_GRADIENTS);
  optimizer.clip(gradients);
  show_gradients(TN_ON_BACKWARD);
  for (size_t index = 0; index < gradients.size(); ++index)
    optimizer.update(step.trained[index], gradients[index], rate, number);

  step.graph = trace.finish();
  step.graph.metadata().set("source", model.source());
  return step;
}

}  // namespace tenon::core
