// Workspaces: arenas that a loop uses again and again. c/workspace.h has the contracts.
//
//   const Workspace workspace(runtime, {.name = "step"});
//   for (...) {
//     const WorkspaceScope scope(workspace);
//     kept = detach_from_workspace(compute());
//   }
#pragma once

#include <tenon/tensor.hpp>

namespace tenon {

/// The fields of tn_workspace_config.
struct WorkspaceConfig {
  enum class Learning : uint8_t { first_cycle, over_cycles, none };
  enum class Overflow : uint8_t { spill, grow, fail };
  enum class Reset : uint8_t { on_leaving, ring };

  std::string name;
  tn_device* device = nullptr;
  uint64_t initial_bytes = 0;
  uint64_t minimum_bytes = 0;
  uint64_t maximum_bytes = 0;
  double overallocation = 0.3;  ///< 0 is strict
  Learning learning = Learning::first_cycle;
  uint64_t learning_cycles = 0;
  Overflow overflow = Overflow::spill;
  Reset reset = Reset::on_leaving;
  std::string file_folder{};
};

class Workspace : public Handle<tn_workspace> {
 public:
  using Handle::Handle;

  Workspace(RuntimeRef runtime, const WorkspaceConfig& config) {
    const tn_workspace_config stated{sizeof stated,
                                     config.name.c_str(),
                                     config.device,
                                     config.initial_bytes,
                                     config.minimum_bytes,
                                     config.maximum_bytes,
                                     config.overallocation,
                                     config.learning_cycles,
                                     config.overallocation == 0,
                                     static_cast<tn_workspace_learning>(config.learning),
                                     static_cast<tn_workspace_overflow>(config.overflow),
                                     static_cast<tn_workspace_reset>(config.reset),
                                     or_null(config.file_folder)};
    check(tn_workspace_create(runtime.get(), &stated, out()));
  }

  /// This thread's; empty if it has none.
  static Workspace current(RuntimeRef runtime) {
    return Workspace(tn_workspace_current(runtime.get()));
  }
  static void set_current(RuntimeRef runtime, const Workspace& workspace) {
    check(tn_workspace_set_current(runtime.get(), workspace.get()));
  }

  tn_workspace_info info() const {
    require(get() != nullptr, "there is no workspace");
    auto info = sized<tn_workspace_info>();
    tn_workspace_describe(get(), &info);
    return info;
  }
};

/// One cycle of a workspace.
class WorkspaceScope {
 public:
  explicit WorkspaceScope(const Workspace& workspace) : workspace_(workspace.get()) {
    check(tn_workspace_enter(workspace_));
  }
  WorkspaceScope(const WorkspaceScope&) = delete;
  WorkspaceScope& operator=(const WorkspaceScope&) = delete;
  ~WorkspaceScope() { tn_error_release(tn_workspace_leave(workspace_)); }

 private:
  tn_workspace* workspace_;  ///< an open one stays alive
};

/// While it lives, this thread's new tensors lie in ordinary memory.
class OutsideWorkspaces {
 public:
  explicit OutsideWorkspaces(RuntimeRef runtime)
      : runtime_(runtime), previous_(Workspace::current(runtime)) {
    if (previous_) Workspace::set_current(runtime, {});
  }
  OutsideWorkspaces(const OutsideWorkspaces&) = delete;
  OutsideWorkspaces& operator=(const OutsideWorkspaces&) = delete;
  ~OutsideWorkspaces() {
    if (previous_) tn_error_release(tn_workspace_set_current(runtime_.get(), previous_.get()));
  }

 private:
  RuntimeRef runtime_;
  Workspace previous_;
};

/// The same value in ordinary memory.
inline Tensor detach_from_workspace(const Tensor& tensor) {
  Tensor result;
  check(tn_tensor_detach(tensor.get(), result.out()));
  return result;
}

/// The same value in the open workspace of that name, or in the one around the current one.
inline Tensor leverage(const Tensor& tensor, const std::string& name = "") {
  Tensor result;
  check(tn_tensor_leverage(tensor.get(), or_null(name), result.out()));
  return result;
}

/// The same value in the current workspace.
inline Tensor migrate(const Tensor& tensor) {
  Tensor result;
  check(tn_tensor_migrate(tensor.get(), result.out()));
  return result;
}

}  // namespace tenon
