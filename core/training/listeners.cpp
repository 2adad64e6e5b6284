#include "training/listeners.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace tenon::core {
namespace {

bool matches(const char* const* globs, uint64_t count, const char* name) {
  return *name && std::any_of(globs, globs + count,
                              [&](const char* glob) { return fnmatch(glob, name, 0) == 0; });
}

}  // namespace

void Listeners::add(std::string name, Instance<tn_listener> listener) {
  require(listener->on_event != nullptr, "the listener ", name, " has no on_event");
  events_ |= listener->events;
  entries_.push_back({std::move(name), std::move(listener)});
}

bool Listeners::want_activation(const char* name) const {
  return want(TN_ON_FORWARD) &&
         std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
           return matches(entry.listener->activations, entry.listener->activation_count, name);
         });
}

bool Listeners::want_gradient(const char* name) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return matches(entry.listener->gradients, entry.listener->gradient_count, name);
  });
}

void Listeners::Entry::notify(const tn_training_event& event) const {
  if (!(listener->events & event.type)) return;
  if (tn_error* error = listener->on_event(listener->state, &event))
    in_context(cat("listener ", name), [&] { check(error); });
}

void Listeners::notify(const tn_training_event& event) const {
  for (const Entry& entry : entries_) entry.notify(event);
}

void Listeners::notify_all(const tn_training_event& event) const {
  std::exception_ptr first;
  for (const Entry& entry : entries_) {
    try {
      entry.notify(event);
    } catch (const Error&) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace tenon::core
