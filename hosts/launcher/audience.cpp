#include "audience.hpp"

#include "setup.hpp"

namespace tenon::launcher {

Audience::Audience(RuntimeRef runtime, const Arguments& arguments) : runtime_(runtime) {
  for (const std::string& spec : listener_specs(arguments)) {
    listeners_.emplace_back("listener " + spec_name(spec),
                            runtime.create<tn_listener>(TN_LISTENER_INTERFACE, spec));
  }
}

void Audience::tell(const tn_training_event& event) const {
  for (const auto& named : listeners_) {
    const Instance<tn_listener>& listener = named.second;
    if (!(listener->events & event.type) || !listener->on_event) continue;
    in_context(named.first, [&] { check(listener->on_event(listener->state, &event)); });
  }
}

void Audience::tell(uint64_t type, const Dict& figures) const {
  auto event = sized<tn_training_event>();
  event.type = type;
  event.figures = figures.get();
  tell(event);
}

void Audience::tell_end(const Dict& plan) const {
  Dict figures = Dict::of("peak_bytes", runtime_.memory_usage().peak);
  for (const char* key : {"recomputed_ops", "fallback_ops"}) {
    if (plan) figures.set(key, plan.at<int64_t>(key, 0));
  }
  tell(TN_ON_TRAINING_END, figures);
}

}  // namespace tenon::launcher
