// The listeners of one trainer.
#pragma once

#include <functional>
#include <tenon/dict.hpp>

namespace tenon::core {

class Listeners {
 public:
  void add(std::string name, Instance<tn_listener> listener);

  size_t size() const { return entries_.size(); }
  bool want(uint64_t event) const { return (events_ & event) != 0; }
  bool want_activation(const char* name) const;
  bool want_gradient(const char* name) const;

  /// Stops at the first that fails, and names it.
  void notify(const tn_training_event& event) const;
  /// Tells every one, and throws the first failure afterwards.
  void notify_all(const tn_training_event& event) const;

  /// What they remember, under keys that start with "listener/NAME/".
  Dict save_state() const;
  /// Takes its keys from a trainer's state, whose tensors `resolve` makes whole.
  void load_state(const Dict& state, const std::function<Tensor(const char* key)>& resolve) const;

 private:
  struct Entry {
    std::string name;
    std::string key_prefix;
    Instance<tn_listener> listener;

    void notify(const tn_training_event& event) const;
  };

  std::vector<Entry> entries_;
  uint64_t events_ = 0;
};

}  // namespace tenon::core
