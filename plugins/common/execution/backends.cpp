#include "backends.hpp"

#include <algorithm>

namespace tenon {

Backends::Backends(RuntimeRef runtime, std::vector<tn_device*> known) : devices(std::move(known)) {
  id_of(runtime.host());
  while (true) {
    auto choice = sized<tn_backend_choice>();
    check(tn_backend_at(runtime.get(), order.size(), &choice));
    if (!choice.backend) return;
    order.push_back({choice.name, choice.backend, id_of(choice.device)});
  }
}

DeviceId Backends::id_of(tn_device* device) {
  const auto id =
      static_cast<DeviceId>(std::find(devices.begin(), devices.end(), device) - devices.begin());
  if (id == devices.size()) devices.push_back(device);
  return id;
}

}  // namespace tenon
