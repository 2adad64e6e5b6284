// A result that workers sum in parts: the first in the result itself, the others in scratch.
#pragma once

#include "spatial/group_kernel.hpp"

namespace tenon::cpu::spatial {

struct PartialSums {
  int workers;
  int64_t size;
  Scratch others;

  float* of(const Launch& launch, int worker) const {
    return worker == 0 ? launch.out<float>() : others.in(launch, worker - 1);
  }

  void add_up(const Launch& launch) const {
    if (workers == 1) return;
    parallel_for(workers, size, [&](Range range, int /*worker*/) {
      float* total = of(launch, 0);
      for (int worker = 1; worker < workers; ++worker) {
        const float* part = of(launch, worker);
#pragma omp simd
        for (int64_t index = range.begin; index < range.end; ++index) total[index] += part[index];
      }
    });
  }
};

}  // namespace tenon::cpu::spatial
