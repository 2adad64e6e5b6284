// Convolution, in all three passes, as a product of weights and patches that are gathered in place.
// It takes dense and depthwise layers, and groups of whole blocks. It reads a row-major x too, so a
// first layer's few channels are not padded to a block.
#pragma once

#include "spatial/conv/convolution.hpp"

namespace tenon::cpu::spatial {

bool can_run_direct(const Machine& machine, const Convolution& conv);
/// Whether it also beats oneDNN.
bool suits_direct(const Machine& machine, const Convolution& conv);
std::unique_ptr<Kernel> prepare_direct(const Machine& machine, const Group& group,
                                       const Convolution& conv);

}  // namespace tenon::cpu::spatial
