// Vector code is compiled once for each Isa, and a kernel picks its version when it is prepared:
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "folder/this_file.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
//   HWY_BEFORE_NAMESPACE();
//   namespace tenon::cpu::HWY_NAMESPACE { void scale(float* x, int64_t count) { ... } }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   ... const auto scale = TENON_FOR_ISA(machine.isa, scale); ...
//   #endif
//
// Highway's own dispatch is one choice for the whole process, which two runtimes could not cap
// differently. Keep such files to the loops, as they are compiled three times.
#pragma once

#include "machine.hpp"

namespace tenon::cpu {

template <class Pointer, class Avx2, class Avx512>
Pointer for_isa(Isa isa, Pointer baseline, Avx2 avx2, Avx512 avx512) {
  return isa == Isa::avx512 ? Pointer{avx512} : isa == Isa::avx2 ? Pointer{avx2} : baseline;
}

}  // namespace tenon::cpu

/// The address of a function, or of a constant table of them, in the namespace for that Isa.
#define TENON_FOR_ISA(isa, name)                                                \
  ::tenon::cpu::for_isa(isa, &HWY_STATIC_DISPATCH(name), HWY_CHOOSE_AVX2(name), \
                        HWY_CHOOSE_AVX3(name))
