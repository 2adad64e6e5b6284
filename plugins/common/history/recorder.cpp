#include "common/history/recorder.hpp"

#include <map>

namespace tenon::history {
namespace {

/// The number of the first step after this thread's last backward pass that freed history.
constinit thread_local uint64_t fresh_from = 0;

/// No backward pass reaches a step that no gradient flows through, so a running total such as
/// `correct = correct + hits` would grow for ever. Such a step ends at its first use after a pass.
bool is_stale(const Step& step) {
  return !step.varies && step.number < fresh_from && step.thread == std::this_thread::get_id();
}

bool varies(const Tensor& tensor, const Origin& origin) {
  return is_requested(origin.tensor) ||
         (origin.step && origin.step->varies && is_floating(tensor.dtype()));
}

Tensor placeholder_for(const Tensor& tensor) {
  const tn_tensor_info& info = tensor.info();
  Tensor placeholder;
  check(tn_tensor_placeholder(info.runtime, info.dtype, info.shape, info.rank, placeholder.out()));
  return placeholder;
}

Tensor without_history(const Tensor& tensor) {
  Tensor value;
  check(tn_tensor_without_history(tensor.get(), value.out()));
  return value;
}

/// The results of steps that are being issued again, and the tensors that stand in for others.
class Substitutes {
 public:
  void set(const Origin& origin, const Tensor& tensor) { tensors_.emplace(key(origin), tensor); }
  bool has(const Origin& origin) const { return tensors_.contains(key(origin)); }
  Tensor operator[](const Origin& origin) const {
    const auto found = tensors_.find(key(origin));
    return found == tensors_.end() ? origin.tensor : found->second;
  }

 private:
  using Key = std::pair<const void*, size_t>;
  static Key key(const Origin& origin) {
    return origin.step ? Key(origin.step.get(), origin.output) : Key(origin.tensor.get(), 0);
  }

  std::map<Key, Tensor> tensors_;
};

}  // namespace

Origin Recorder::origin_of(const Tensor& tensor) const {
  const auto* known = static_cast<const Origin*>(
      tn_tensor_history(tensor.get(), static_cast<const Collector*>(this)));
  if (!known) return {.tensor = tensor};
  if (known->step && is_stale(*known->step)) {
    known->step->free();
    return {.tensor = tensor};
  }
  return is_requested(tensor) ? Origin{known->step, known->output, tensor} : *known;
}

Tensor Recorder::with_origin(const Tensor& value, Origin origin) const {
  Tensor tensor;
  check(tn_tensor_with_history(
      value.get(), static_cast<const Collector*>(this), new Origin(std::move(origin)),
      [](void* owned) { delete static_cast<Origin*>(owned); }, tensor.out()));
  return tensor;
}

Operand Recorder::operand_for(const Tensor& tensor, bool passes_gradient) const {
  Operand operand{origin_of(tensor)};
  operand.varies = passes_gradient && varies(tensor, operand.origin);
  return operand;
}

void Recorder::apply(const tn_call& call, std::span<Tensor> outputs) {
  const tn_op& op = *call.op;
  const std::span inputs = Call(&call).inputs();
  std::vector<Operand> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs)
    operands.push_back(operand_for(input, !(op.flags & TN_OP_STOPS_GRADIENT)));
  const auto any_varies = [&] {
    return std::any_of(operands.begin(), operands.end(),
                       [](const Operand& operand) { return operand.varies; });
  };

  const bool is_lowered = any_varies() && ((op.flags & TN_OP_MODAL) || records_lowering(op));
  if (is_lowered) {
    check(tn_set_recording(call.runtime, 1, nullptr));
    check(tn_lower(&call, out_handles(outputs)));
    check(tn_set_recording(call.runtime, 0, nullptr));
    for (Operand& operand : operands) operand.varies = false;
    for (const Tensor& output : outputs) operands.push_back(operand_for(output, true));
  } else {
    check(tn_apply(&call, out_handles(outputs)));
  }

  const std::shared_ptr<Step> step = Step::make(call);
  step->varies =
      any_varies() && std::any_of(outputs.begin(), outputs.end(),
                                  [](const Tensor& output) { return is_floating(output.dtype()); });
  step->operands = std::move(operands);
  if (step->varies) keep_values(*step, inputs, outputs);
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index] = with_origin(outputs[index], {step, index});
}

void Recorder::keep_values(Step& step, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs) const {
  uint64_t read = 0;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (step.operands[index].varies) read |= reads(*step.call.op, index);
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = inputs[index];
    if (!input) continue;
    step.operands[index].value = !(read & TN_READS_INPUT(index)) ? placeholder_for(input)
                                 : input.is_variable()           ? without_history(input)
                                                                 : input;
  }
  step.outputs.reserve(outputs.size());
  for (const Tensor& output : outputs) {
    const bool is_read = read & TN_READS_OUTPUT(step.outputs.size());
    step.outputs.push_back(is_read ? output : placeholder_for(output));
  }
}

Tensors Recorder::inputs_of(const Step& step, uint64_t flags) const {
  Tensors inputs;
  inputs.reserve(step.call.input_count);
  for (const Operand& operand : std::span(step.operands).first(step.call.input_count)) {
    const bool is_followed = operand.value && (flags & TN_CREATE_GRAPH);
    inputs.push_back(is_followed ? with_origin(operand.value, operand.origin) : operand.value);
  }
  return inputs;
}

void Recorder::differentiate(const tn_differentiation& request) {
  const std::span asked = borrow(request.sources, request.source_count);
  std::vector<Origin> sources;
  for (const Tensor& source : asked) {
    Origin& origin = sources.emplace_back(origin_of(source));
    require(varies(source, origin), "source ", sources.size() - 1, ", ", source,
            ", has no gradient request, and was not recorded from a tensor that has one");
    origin.tensor = source;
  }
  const Origin head = origin_of(Tensor(request.head));
  const Route route(head, sources);
  const Tensors found = gradients(route, head, Tensor(request.head_gradient), request.flags);
  if (!(request.flags & TN_RETAIN_HISTORY)) {
    for (const auto& step : route.steps()) step->free();
    fresh_from = next_number();
  }
  for (size_t index = 0; index < found.size(); ++index) {
    if (found[index])
      check(request.deliver(request.context, route.sources()[index].tensor.get(),
                            found[index].get()));
  }
}

Tensors Recorder::reissue(const tn_reissue& request) {
  Substitutes substitutes;
  for (uint64_t index = 0; index < request.replaced_count; ++index)
    substitutes.set(origin_of(Tensor(request.replaced[index])),
                    Tensor(request.replacements[index]));
  std::vector<Origin> ends;
  for (const Tensor& output : borrow(request.outputs, request.output_count))
    ends.push_back(origin_of(output));
  std::vector<Origin> roots = ends;
  std::erase_if(roots, [&](const Origin& end) { return substitutes.has(end); });

  for (const auto& step : steps_behind(roots, [&](const Step&reader, size_t index) {
         return index < reader.call.input_count && !substitutes.has(reader.operands[index].origin);
       })) {
    step->expect_whole();
    Tensors inputs;
    for (size_t index = 0; index < step->call.input_count; ++index) {
      const Origin& origin = step->operands[index].origin;
      // It may look like a constant only because a backward pass has freed what it came from.
      if (!origin.step && !is_requested(origin.tensor) && !substitutes.has(origin)) {
        const auto* known = static_cast<const Origin*>(
            tn_tensor_history(origin.tensor.get(), static_cast<const Collector*>(this)));
        if (known && known->step) known->step->expect_whole();
      }
      inputs.push_back(substitutes[origin]);
    }
    const tn_call call = step->call_with(inputs);
    const ModeScope label = labelled(RuntimeRef(call.runtime), step->label.c_str());
    Tensors outputs(call.output_count);
    check(tn_apply(&call, out_handles(outputs)));
    for (size_t index = 0; index < outputs.size(); ++index)
      substitutes.set({step, index}, outputs[index]);
  }
  Tensors results;
  for (const Origin& end : ends) results.push_back(substitutes[end]);
  return results;
}

}  // namespace tenon::history
