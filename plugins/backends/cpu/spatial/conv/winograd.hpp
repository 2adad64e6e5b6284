// 3x3 convolutions of stride 1 and both of their gradients, in a quarter of the multiplications.
// An infinity or NaN in an operand makes NaN of the whole tiles that it touches.
#pragma once

#include "spatial/conv/convolution.hpp"

namespace tenon::cpu::spatial {

bool suits_winograd(const Machine& machine, const Convolution& conv);
std::unique_ptr<Kernel> prepare_winograd(const Machine& machine, const Group& group,
                                         const Convolution& conv);

}  // namespace tenon::cpu::spatial
