// What a worker gives up before it sees a client's graph.
#pragma once

#include <tenon/runtime.hpp>

namespace tenon::serving {

/// Starts all that a run will need. From then on the runtime loads no plugin. Unless a backend may
/// have a driver, which needs both, the system also refuses the process any new file or socket,
/// and memory far beyond the budget.
class Confinement {
 public:
  Confinement(RuntimeRef runtime, uint64_t message_bytes);

  /// Sets the limit on memory to the usual one, and this much more.
  void allow(uint64_t extra_bytes) const;

 private:
  uint64_t most_bytes_ = 0;  ///< 0 if there is no limit
};

}  // namespace tenon::serving
