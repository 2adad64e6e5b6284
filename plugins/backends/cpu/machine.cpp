#include "machine.hpp"

#include <hwy/targets.h>

namespace tenon::cpu {

Isa best_isa() {
  const int64_t supported = hwy::SupportedTargets() & HWY_TARGETS;
  if (supported & HWY_AVX3) return Isa::avx512;
  return supported & HWY_AVX2 ? Isa::avx2 : Isa::baseline;
}

}  // namespace tenon::cpu
