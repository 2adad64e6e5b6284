#include "spatial/batch_norm_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spatial/batch_norm_loops.cpp"
#include <hwy/foreach_target.h>

#include "simd.hpp"
#include "spatial/blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::spatial::HWY_NAMESPACE {
namespace {

// Evenly spaced positions of a slab, few enough to be summed in float.
struct Run {
  int64_t begin;  // offsets, in floats
  int64_t end;
  int64_t step;
  int64_t count;
};

class Runs {
 public:
  explicit Runs(const Slab& slab) : slab_(slab), position_(slab.positions.begin) {}

  bool next(Run& run) {
    constexpr int64_t longest = 256;
    const Blocked& tensor = slab_.tensor;
    const int64_t pixel = position_ % tensor.pixels;
    const int64_t plane = position_ / tensor.pixels * tensor.blocks() + slab_.block_index;
    // Where an image is one pixel, a run goes from image to image.
    const bool is_flat = tensor.pixels == 1;
    run.count = std::min(
        {longest, slab_.positions.end - position_, is_flat ? longest : tensor.pixels - pixel});
    run.step = is_flat ? tensor.blocks() * block : block;
    run.begin = plane * tensor.plane_size() + pixel * block;
    run.end = run.begin + run.count * run.step;
    position_ += run.count;
    return run.count > 0;
  }

 private:
  const Slab& slab_;
  int64_t position_;
};

Channels channels_of(const Slab& slab) { return slab.tensor.channels_of(slab.block_index); }

// Welford's method, a run at a time: deviations are taken from the mean so far, so nothing large
// cancels. The first run is read twice, to have a mean to start from.
Moments moments(const Slab& slab, const float* x) {
  Block mean = splat(0);
  Block squares = splat(0);
  int64_t count = 0;
  Runs runs(slab);
  for (Run run{}; runs.next(run);) {
    if (count == 0) {
      for (int64_t at = run.begin; at < run.end; at += run.step) mean += load(x + at);
      mean /= splat(static_cast<float>(run.count));
    }
    Block sum = splat(0);
    Block square_sum = splat(0);
    for (int64_t at = run.begin; at < run.end; at += run.step) {
      const Block deviation = load(x + at) - mean;
      sum += deviation;
      square_sum = hn::MulAdd(deviation, deviation, square_sum);
    }
    count += run.count;
    const Block shift = sum / splat(static_cast<float>(count));
    mean += shift;
    squares += hn::NegMulAdd(shift, sum, square_sum);
  }
  Moments result{};
  store(mean, result.mean.data());
  store(squares, result.squares.data());
  return result;
}

void normalize(const Slab& slab, const float* x, const PerChannel& means, const PerChannel& gains,
               const Epilogue& epilogue, float* y) {
  const Block mean = load(means.data());
  const Block gain = load(gains.data());
  const BlockEpilogue finished(epilogue, channels_of(slab));
  Runs runs(slab);
  for (Run run{}; runs.next(run);) {
    for (int64_t at = run.begin; at < run.end; at += run.step) {
      store(finished((load(x + at) - mean) * gain, at), y + at);
    }
  }
}

GradientSums gradient_sums(const Slab& slab, const GradientSource& source, const float* x,
                           const float* means, float* g) {
  const auto [dy, addend, activated, bounds, biases, gains] = source;
  const Block bias = biases ? load(biases, channels_of(slab)) : splat(0);
  const Block gain = load(gains.data());
  const Block mean = load(means, channels_of(slab));
  const Block min = splat(bounds.min);
  const Block max = splat(bounds.max);
  Block plain = splat(0);
  Block weighted = splat(0);
  Runs runs(slab);
  for (Run run{}; runs.next(run);) {
    Block run_plain = splat(0);
    Block run_weighted = splat(0);
    for (int64_t at = run.begin; at < run.end; at += run.step) {
      Block gradient = load(dy + at);
      if (addend) gradient += load(addend + at);
      const Block centred = load(x + at) - mean;
      if (activated || biases) {
        const Block y = activated ? load(activated + at) : centred * gain + bias;
        gradient = hn::IfThenElseZero(hn::AndNot(y >= max, y > min), gradient);
      }
      run_plain += gradient;
      run_weighted = hn::MulAdd(gradient, centred, run_weighted);
      if (g) store(gradient, g + at);
    }
    plain += run_plain;
    weighted += run_weighted;
  }
  GradientSums result{};
  store(plain, result.plain.data());
  store(weighted, result.weighted.data());
  return result;
}

void gradient(const Slab& slab, const float* g, const float* x, const GradientTerms& terms,
              float* dx) {
  const Block mean = load(terms.mean.data());
  const Block gain = load(terms.gain.data());
  const Block slope = load(terms.slope.data());
  const Block offset = load(terms.offset.data());
  Runs runs(slab);
  for (Run run{}; runs.next(run);) {
    for (int64_t at = run.begin; at < run.end; at += run.step) {
      store(hn::MulSub(gain, load(g + at), hn::MulAdd(slope, load(x + at) - mean, offset)),
            dx + at);
    }
  }
}

constexpr BatchNormLoops loops{moments, normalize, gradient_sums, gradient};

}  // namespace
}  // namespace tenon::cpu::spatial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::spatial {

const BatchNormLoops& batch_norm_loops(Isa isa) { return *TENON_FOR_ISA(isa, loops); }

}  // namespace tenon::cpu::spatial
#endif
