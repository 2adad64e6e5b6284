// Convolutions by oneDNN, and the layouts that it wants for their weights.
#pragma once

#include "spatial/conv/convolution.hpp"

namespace tenon::cpu::spatial {

/// False where oneDNN has nothing but its reference loops.
bool suits_onednn(const Machine& machine, const Convolution& conv);
std::unique_ptr<Kernel> prepare_onednn(const Machine& machine, const Group& group,
                                       const Convolution& conv);

/// Between row-major and a tag from first_onednn_tag on.
std::unique_ptr<Kernel> convert_onednn_weights(const Machine& machine,
                                               const Conversion& conversion);

}  // namespace tenon::cpu::spatial
