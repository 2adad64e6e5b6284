// The gradient of a depthwise convolution's weights, for the windows that oneDNN has no code for on
// channel-blocked tensors.
#pragma once

#include "spatial/conv/convolution.hpp"

namespace tenon::cpu::spatial {

bool suits_depthwise(const Convolution& conv);
std::unique_ptr<Kernel> prepare_depthwise(const Machine& machine, const Group& group,
                                          const Convolution& conv);

}  // namespace tenon::cpu::spatial
