// The listeners of a command that does not train, and so has no trainer to tell them.
#pragma once

#include <tenon/dict.hpp>

#include "common/arguments.hpp"

namespace tenon::launcher {

class Audience {
 public:
  Audience(RuntimeRef runtime, const Arguments& arguments);

  bool empty() const { return listeners_.empty(); }
  void tell(const tn_training_event& event) const;
  void tell(uint64_t type, const Dict& figures) const;
  /// With the peak of memory, and the counts that an executor's `plan` reports.
  void tell_end(const Dict& plan = {}) const;

 private:
  RuntimeRef runtime_;
  std::vector<std::pair<std::string, Instance<tn_listener>>> listeners_;
};

}  // namespace tenon::launcher
