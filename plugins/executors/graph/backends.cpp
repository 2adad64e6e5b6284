#include "backends.hpp"

#include <algorithm>

namespace tenon::planner {

Backends::Backends(RuntimeRef runtime) : devices{runtime.host()} {
  while (true) {
    auto choice = sized<tn_backend_choice>();
    check(tn_backend_at(runtime.get(), order.size(), &choice));
    if (!choice.backend) return;
    const auto device = static_cast<DeviceId>(
        std::find(devices.begin(), devices.end(), choice.device) - devices.begin());
    if (device == devices.size()) devices.push_back(choice.device);
    order.push_back({choice.name, choice.backend, device});
  }
}

}  // namespace tenon::planner
