// The ops that only change how a backend looks at memory: reshape, permute, broadcast, and a slice
// that steps forwards.
#pragma once

#include <tenon/plugin/backend.hpp>

namespace tenon {

bool is_view(const Node& node);

/// For a group of one such node. It keeps the strides that it is offered where the result can be
/// had from them, and otherwise asks for a row-major input.
std::unique_ptr<Kernel> make_view_kernel(const Group& group);

}  // namespace tenon
