// Sums and means over the pixels of a channel-blocked tensor, and over its batch too: global
// average pooling, and the gradient of a convolution's bias.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"

namespace tenon::cpu::spatial {

/// Null unless the group is one such node, and is offered a blocked input.
std::unique_ptr<Kernel> prepare_channel_sum(const Machine& machine, const Group& group);

}  // namespace tenon::cpu::spatial
