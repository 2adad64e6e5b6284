// Where a value lies and in which layout, and the kernels that take it from one placement to
// another.
#pragma once

#include <tenon/graph.hpp>
#include <tenon/plugin/layout.hpp>

#include "backends.hpp"

namespace tenon {

struct Placement {
  Layout layout;
  DeviceId device;
  const ChosenBackend* backend;  ///< whose tag it is, or who should convert to it; may be null

  static Placement row_major(DType dtype, ShapeView shape, DeviceId device) {
    return {Layout::row_major(dtype, shape), device, nullptr};
  }

  bool serves(const Placement& wanted, ShapeView shape) const {
    return device == wanted.device && layout.matches(wanted.layout, shape) &&
           (!layout.tag || backend->table == wanted.backend->table);
  }
  /// Whether the backend could read it as it is.
  bool is_open_to(const ChosenBackend& reader) const {
    return device == reader.device && (!layout.tag || backend->table == reader.table);
  }
};

/// On the way from `had` to `wanted`, the placement that is one copy or one conversion from the
/// end. Row-major is the common ground between devices and between backends' tags.
Placement last_stop(DType dtype, ShapeView shape, const Placement& had, const Placement& wanted);

/// Between two placements on one device.
Instance<tn_kernel> prepare_conversion(const Backends& backends, DType dtype, ShapeView shape,
                                       const Placement& from, const Placement& to);

/// The fields of tn_group.
struct GroupOffer {
  std::span<const NodeId> nodes;
  std::span<const ValueId> inputs, outputs;
  std::vector<Layout> offered{};
  std::vector<uint8_t> invariant{};
};

Instance<tn_kernel> prepare_group(const ChosenBackend& backend, const Graph& graph,
                                  const GroupOffer& offer);

}  // namespace tenon
