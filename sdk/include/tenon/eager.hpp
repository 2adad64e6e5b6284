// Waiting for eager ops, and dropping their results. c/eager.h has the contracts.
#pragma once

#include <tenon/dict.hpp>

namespace tenon {

inline void wait(RuntimeRef runtime) { check(tn_eager_wait(runtime.get())); }
inline void wait(const Tensor& tensor) { check(tn_tensor_wait(tensor.get())); }
inline void drop(const Tensor& tensor) { check(tn_tensor_drop(tensor.get())); }

inline Dict eager_figures(RuntimeRef runtime) {
  Dict figures;
  check(tn_eager_figures(runtime.get(), figures.out()));
  return figures;
}

}  // namespace tenon
