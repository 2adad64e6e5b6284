// A workspace's handle, and each thread's scopes.
#pragma once

#include "memory/arena.hpp"

struct tn_workspace : tenon::core::Counted<tn_workspace> {
  tn_workspace(tn_runtime* owner, const tn_workspace_config& config);
  ~tn_workspace();

  const tenon::core::RuntimeHold runtime;
  /// Shared with its buffers, so that those that outlive it can say where they lay.
  const std::shared_ptr<tenon::core::Arena> arena;
};

namespace tenon::core {

// Of the calling thread.
/// The innermost of that name. Fails if there is none.
tn_workspace* open_workspace(tn_runtime* runtime, const std::string& name);
/// What was current when the current one was entered.
tn_workspace* parent_workspace(tn_runtime* runtime);
tn_workspace* innermost_workspace(const tn_runtime* runtime);

}  // namespace tenon::core
