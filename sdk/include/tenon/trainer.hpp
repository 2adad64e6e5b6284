// The training loop. c/trainer.h lists the settings.
#pragma once

#include <tenon/data.hpp>

namespace tenon {

class Trainer : public Handle<tn_trainer> {
 public:
  explicit Trainer(const Graph& model, const Dict& settings = {}) {
    check(tn_trainer_create(model.get(), settings.get(), out()));
  }

  Graph model() const { return Graph(tn_trainer_model(get())); }

  /// A plugin, as in "sleepy:iteration=500".
  void add_listener(const std::string& spec) const {
    add_listener(spec.substr(0, spec.find(':')),
                 model().runtime().create<tn_listener>(TN_LISTENER_INTERFACE, spec).detach());
  }
  /// Takes over one that the program implements: see plugin/listener.hpp.
  void add_listener(const std::string& name, const tn_listener& owned) const {
    check(tn_trainer_add_listener(get(), name.c_str(), &owned));
  }

  void fit(const Dataset& data, const Dataset* held_out = nullptr) const {
    check(tn_trainer_fit(get(), data.get(), held_out ? held_out->get() : nullptr));
  }
  Dict evaluate(const Dataset& data) const {
    Dict figures;
    check(tn_trainer_evaluate(get(), data.get(), figures.out()));
    return figures;
  }
  Dict plan(const Dataset& data) const {
    Dict report;
    check(tn_trainer_plan(get(), data.get(), report.out()));
    return report;
  }
  /// From any thread.
  void cancel() const { tn_trainer_cancel(get()); }
};

}  // namespace tenon
