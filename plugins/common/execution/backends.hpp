// The backends to ask, and the devices that they compute on.
#pragma once

#include <set>
#include <tenon/runtime.hpp>

namespace tenon {

using DeviceId = uint32_t;
inline constexpr DeviceId host = 0;

struct ChosenBackend {
  std::string name;
  const tn_backend* table;
  DeviceId device;
};

struct Backends {
  /// The devices that are `known` keep their ids.
  explicit Backends(RuntimeRef runtime, std::vector<tn_device*> known = {});

  /// Adds the device if it is new.
  DeviceId id_of(tn_device* device);

  /// Whether work on this one is work that a better one was meant to do.
  bool is_fallback(const ChosenBackend& backend) const {
    return backend.name == "reference" && &backend != &order.front();
  }

  /// Whether an op that this one has declined is lowered before any other is asked. A device is
  /// given the parts, since going to another and back would cost more than taking it whole saves.
  static bool is_lowered_after(const ChosenBackend& decliner, const tn_op& op) {
    return decliner.device != host && op.lower;
  }

  std::vector<ChosenBackend> order;
  std::vector<tn_device*> devices;
  /// The fallbacks that have been logged. A model that depends on its data has many plans.
  mutable std::set<std::string> reported;
};

}  // namespace tenon
