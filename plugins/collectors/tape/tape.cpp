// Reverse-mode differentiation: a builder that notes the ops on watched tensors, and passes them
// on.
#include <deque>
#include <set>
#include <tenon/ops/views.hpp>
#include <tenon/plugin/collector.hpp>
#include <unordered_map>
#include <unordered_set>

namespace tenon {
namespace {

using TensorSet = std::unordered_set<const tn_tensor*>;

bool any_in(std::span<const Tensor> tensors, const TensorSet& set) {
  return std::any_of(tensors.begin(), tensors.end(),
                     [&](const Tensor& tensor) { return set.contains(tensor.get()); });
}

struct Entry {
  tn_call call;  ///< its inputs and attributes are those below
  Dict attrs;
  Tensors inputs, outputs;
  std::string label;
};

/// One pass from a head back to its sources.
class BackwardPass {
 public:
  BackwardPass(const std::deque<Entry>& history, const Tensor& head,
               std::span<const Tensor> sources) {
    for (const Tensor& source : sources) varying_.insert(source.get());
    for (const Entry& entry : history) {
      if (!any_in(entry.inputs, varying_)) continue;
      for (const Tensor& output : entry.outputs) {
        if (is_floating(output.dtype())) varying_.insert(output.get());
      }
    }
    TensorSet reached{head.get()};
    for (auto entry = history.rbegin(); entry != history.rend(); ++entry) {
      if (!any_in(entry->outputs, reached) || !any_in(entry->inputs, varying_)) continue;
      path_.push_back(&*entry);
      for (const Tensor& input : entry->inputs) {
        if (varying_.contains(input.get())) reached.insert(input.get());
      }
    }
  }

  Tensors run(const Tensor& head, const Tensor& head_gradient, std::span<const Tensor> sources) {
    check_rules();
    TensorSet wanted;
    for (const Tensor& source : sources) wanted.insert(source.get());
    gradients_[head.get()] = head_gradient;
    for (const Entry* entry : path_) {
      propagate(*entry);
      for (const Tensor& output : entry->outputs) {
        if (!wanted.contains(output.get())) gradients_.erase(output.get());
      }
    }
    Tensors found;
    for (const Tensor& source : sources) found.push_back(gradients_[source.get()]);
    return found;
  }

 private:
  void check_rules() const {
    std::set<std::string> missing;
    for (const Entry* entry : path_) {
      const tn_op& op = *entry->call.op;
      if (!op.gradient) missing.insert(cat(op.domain, '.', op.name));
    }
    if (!missing.empty()) fail(TN_UNSUPPORTED, "these ops have no gradient: ", join(missing));
  }

  void propagate(const Entry& entry) {
    Tensors incoming;
    for (const Tensor& output : entry.outputs) incoming.push_back(gradients_[output.get()]);
    if (std::none_of(incoming.begin(), incoming.end(),
                     [](const Tensor& gradient) { return static_cast<bool>(gradient); }))
      return;
    std::vector<uint8_t> needed;
    for (const Tensor& input : entry.inputs) needed.push_back(varying_.contains(input.get()));

    const tn_op& op = *entry.call.op;
    const tn_backward backward{sizeof backward, &entry.call, handles(entry.outputs),
                               handles(incoming), needed.data()};
    const ModeScope label = labelled(RuntimeRef(entry.call.runtime), entry.label.c_str());
    Tensors outgoing(entry.inputs.size());
    if (tn_error* error = op.gradient(op.state, &backward, out_handles(outgoing))) {
      in_context(cat("the gradient of ", op.name, entry.label.empty() ? "" : " in ", entry.label),
                 [&] { check(error); });
    }
    for (size_t index = 0; index < outgoing.size(); ++index) {
      const Tensor& input = entry.inputs[index];
      const Tensor& gradient = outgoing[index];
      if (!gradient || !needed[index]) continue;
      if (gradient.dtype() != input.dtype() || !same(gradient.extents(), input.extents())) {
        fail(TN_INTERNAL, "the gradient of ", op.name, " gave ", gradient, " for input ", index,
             ", which is ", input);
      }
      Tensor& total = gradients_[input.get()];
      total = total ? total + gradient : gradient;
    }
  }

  TensorSet varying_;               ///< what depends on a source
  std::vector<const Entry*> path_;  ///< from the head back
  std::unordered_map<const tn_tensor*, Tensor> gradients_;
};

class Tape final : public Collector {
 public:
  explicit Tape(RuntimeRef runtime) : runtime_(runtime) {}
  ~Tape() override {
    if (recording_) leave();
  }

  void set_recording(bool recording) override {
    if (recording == recording_) return;
    recording ? enter() : leave();
    recording_ = recording;
  }

  void watch(const Tensor& tensor) override {
    require(is_floating(tensor.dtype()), "a ", tensor, " has no gradient");
    watched_.push_back(tensor);
    followed_.insert(tensor.get());
  }

  Tensors gradients(const Tensor& head, const Tensor& head_gradient,
                    std::span<const Tensor> sources, uint64_t flags) override {
    require(is_floating(head.dtype()), "a ", head, " cannot be differentiated");
    require(!head_gradient || (head_gradient.dtype() == head.dtype() &&
                               same(head_gradient.extents(), head.extents())),
            "the head is ", head, ", but its gradient ", head_gradient);
    require(!spent_ || followed_.contains(head.get()),
            "the history was freed by an earlier backward pass; ask for it to be retained");
    Tensors found = BackwardPass(history_, head, sources)
                        .run(head, head_gradient ? head_gradient : full_like(head, 1), sources);
    // While it records, the pass itself has joined the history, and may be differentiated in turn.
    if (!(flags & TN_RETAIN_HISTORY) && !recording_) forget();
    return found;
  }

 private:
  void enter() {
    auto builder = sized<tn_builder>();
    builder.state = this;
    builder.apply = [](void* state, const tn_call* call, tn_tensor** outputs) {
      return guard([&] { static_cast<Tape*>(state)->apply(*call, outputs); });
    };
    check(tn_builder_push(runtime_.get(), &builder));
  }
  void leave() { tn_builder_remove(runtime_.get(), this); }

  void apply(const tn_call& call, tn_tensor** outputs) {
    const tn_op& op = *call.op;
    const std::span inputs = Call(&call).inputs();
    const bool is_followed = !(op.flags & TN_OP_STOPS_GRADIENT) && any_in(inputs, followed_);
    if ((op.flags & TN_OP_MODAL) || (is_followed && !op.gradient && op.lower)) {
      enter();  // again, to see what the lowering issues
      tn_error* error = tn_lower(&call, outputs);
      leave();
      return check(error);
    }
    check(tn_apply(&call, outputs));
    if (!is_followed) return;

    const std::span results = borrow(outputs, call.output_count);
    Entry& entry = history_.emplace_back(Entry{call,
                                               Dict(call.attrs),
                                               {inputs.begin(), inputs.end()},
                                               {results.begin(), results.end()},
                                               or_empty(current_mode(runtime_).label)});
    entry.call.inputs = handles(entry.inputs);
    for (const Tensor& result : results) {
      if (is_floating(result.dtype())) followed_.insert(result.get());
    }
  }

  void forget() {
    history_.clear();
    followed_.clear();
    for (const Tensor& tensor : watched_) followed_.insert(tensor.get());
    spent_ = true;
  }

  RuntimeRef runtime_;
  bool recording_ = false;
  bool spent_ = false;
  Tensors watched_;
  std::deque<Entry> history_;
  TensorSet followed_;  ///< each is kept alive by one of the two above
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN("tape", "0.1.0", registrar) {
  registrar.add<tenon::Tape>("tape", "Reverse-mode differentiation from a record of the ops");
}
