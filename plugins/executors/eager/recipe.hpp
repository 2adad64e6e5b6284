// All that is settled about an op before it runs. It follows from the op, its attributes and the
// forms of its inputs, and never from a timing or the budget.
#pragma once

#include <tenon/plugin/kernel.hpp>

#include "bounded_cache.hpp"
#include "common/execution/placement.hpp"

namespace tenon::eager {

/// All about a tensor but its elements.
struct Form {
  DType dtype;
  Shape shape;
  Placement placement;
  Key key;  ///< the above, in words
};
using FormPtr = std::shared_ptr<const Form>;

struct Recipe;
using RecipePtr = std::shared_ptr<const Recipe>;

/// Conversions and copies, one after another.
using Route = std::vector<RecipePtr>;

struct Recipe {
  enum class Kind {
    op,
    views,     ///< an op with nothing to launch
    lowering,  ///< an op that no backend takes
    conversion,
    copy
  };
  struct Output {
    FormPtr form;
    uint64_t overwrites = 0;
    std::optional<Result::View> view{};
  };

  Kind kind;
  std::string name;
  DeviceId device = host;  ///< whose stream it runs on
  Instance<tn_kernel> kernel{};
  std::vector<Route> routes{};  ///< for each input that is there, to the form that the kernel takes
  std::vector<Output> outputs{};
  bool is_small = false;  ///< on the host, and not worth handing to another thread
  bool is_fallback = false;
  uint64_t bytes_moved = 0;
  std::string shapes{};  ///< for profiles

  /// In the time that a byte takes to move. Processors do about ten operations in that time, and a
  /// launch is worth some kilobytes.
  double cost() const { return kernel->flops / 10 + static_cast<double>(bytes_moved) + 4096; }
};

}  // namespace tenon::eager
