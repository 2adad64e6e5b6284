#include "spatial/pooling_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spatial/pooling_loops.cpp"
#include <hwy/foreach_target.h>

#include "simd.hpp"
#include "spatial/blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::spatial::HWY_NAMESPACE {
namespace {

using Ints = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;
using Positions = hn::Vec<Ints>;

// The part of one window that is not padding.
class Taps {
 public:
  // The first window of a row of y.
  HWY_INLINE Taps(const Pool& pool, int64_t row)
      : axes_(pool.axes),
        offsets_(pool.offsets),
        places_{row / axes_[1].places, row % axes_[1].places, 0},
        taps_{axes_[0].taps(places_[0]), axes_[1].taps(places_[1]), axes_[2].taps(0)},
        result_(row * axes_[2].places * block) {}

  HWY_INLINE explicit operator bool() const { return places_[2] < axes_[2].places; }
  HWY_INLINE void next() {
    taps_[2] = axes_[2].taps(++places_[2]);
    result_ += block;
  }

  // Its offset in y.
  HWY_INLINE int64_t result() const { return result_; }
  HWY_INLINE int64_t count() const { return taps_[0].size() * taps_[1].size() * taps_[2].size(); }
  HWY_INLINE int64_t first_position() const {
    return count() == 0 ? 0 : position(taps_[0].begin, taps_[1].begin) + taps_[2].begin;
  }
  // An offset in x that no window of this row reaches.
  HWY_INLINE int64_t row_limit() const {
    if (taps_[0].size() == 0 || taps_[1].size() == 0) return 0;
    return line(taps_[0].end - 1, taps_[1].end - 1) + axes_[2].extent * block;
  }

  // Calls visit(offset in x, position in the window).
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    if (count() == std::ssize(offsets_)) {
      const int64_t start = line(0, 0) + axes_[2].at(places_[2], 0) * block;
      int32_t position = 0;
      for (const int64_t offset : offsets_) visit(start + offset, position++);
      return;
    }
    for (int64_t depth = taps_[0].begin; depth < taps_[0].end; ++depth) {
      for (int64_t height = taps_[1].begin; height < taps_[1].end; ++height) {
        for (int64_t width = taps_[2].begin; width < taps_[2].end; ++width) {
          visit(line(depth, height) + axes_[2].at(places_[2], width) * block,
                static_cast<int32_t>(position(depth, height) + width));
        }
      }
    }
  }

 private:
  HWY_INLINE int64_t line(int64_t depth, int64_t height) const {
    return (axes_[0].at(places_[0], depth) * axes_[1].extent + axes_[1].at(places_[1], height)) *
           axes_[2].extent * block;
  }
  HWY_INLINE int64_t position(int64_t depth, int64_t height) const {
    return (depth * axes_[1].kernel + height) * axes_[2].kernel;
  }

  const Axes axes_;
  const std::span<const int64_t> offsets_;
  int64_t places_[3];
  Range taps_[3];
  int64_t result_;
};

HWY_INLINE Block divisor(const Pool& pool, const Taps& taps) {
  const int64_t size = pool.axes[0].kernel * pool.axes[1].kernel * pool.axes[2].kernel;
  return splat(static_cast<float>(pool.count_padding ? size : std::max<int64_t>(taps.count(), 1)));
}

// Calls add_to(taps) for each window. dx is cleared just ahead of them, to be written to memory
// once.
template <class AddTo>
HWY_INLINE void scatter(const Pool& pool, float* dx, const AddTo& add_to) {
  const Axes& axes = pool.axes;
  int64_t cleared = 0;
  for (int64_t row = 0; row < axes[0].places * axes[1].places; ++row) {
    Taps taps(pool, row);
    for (; cleared < taps.row_limit(); cleared += block) store(splat(0), dx + cleared);
    for (; taps; taps.next()) add_to(taps);
  }
  std::fill(dx + cleared, dx + axes[0].extent * axes[1].extent * axes[2].extent * block, 0.0F);
}

struct Maximum {
  Block value;
  Positions position;

  HWY_INLINE void record(hn::Mask<Floats> wins, int32_t at) {
    position = hn::IfThenElse(hn::RebindMask(Ints(), wins), hn::Set(Ints(), at), position);
  }
};

// Looking for NaN at every tap would make each wait for the last, so a sum tells whether to.
HWY_INLINE Maximum find_maximum(const Taps& taps, const float* x) {
  const Maximum none{splat(-std::numeric_limits<float>::infinity()),
                     hn::Set(Ints(), static_cast<int32_t>(taps.first_position()))};
  Maximum best = none;
  Block sum = splat(0);
  taps.for_each([&](int64_t offset, int32_t position) HWY_ATTR {
    const Block value = load(x + offset);
    best.record(value > best.value, position);
    best.value = hn::Max(value, best.value);
    sum += value;
  });
  if (HWY_LIKELY(hn::AllFalse(Floats(), hn::IsNaN(sum)))) return best;

  best = none;
  taps.for_each([&](int64_t offset, int32_t position) HWY_ATTR {
    const Block value = load(x + offset);
    // NaN beats any number, and nothing beats NaN.
    const auto wins = hn::AndNot(value <= best.value, hn::Not(hn::IsNaN(best.value)));
    best.record(wins, position);
    best.value = hn::IfThenElse(wins, value, best.value);
  });
  return best;
}

void max(const Pool& pool, Channels channels, Range rows, const float* x, float* y,
         void* positions) {
  const auto used = hn::FirstN(Ints(), channels.count);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (Taps taps(pool, row); taps; taps.next()) {
      auto [best, winner] = find_maximum(taps, x);
      store(without_padding(best, channels), y + taps.result());
      if (!positions) continue;
      winner = hn::IfThenElseZero(used, winner);
      if (pool.wide_positions) {
        hn::StoreU(winner, Ints(), static_cast<int32_t*>(positions) + taps.result());
      } else {
        hn::StoreU(hn::DemoteTo(Bytes(), winner), Bytes(),
                   static_cast<uint8_t*>(positions) + taps.result());
      }
    }
  }
}

void max_backward(const Pool& pool, const float* dy, const void* positions, float* dx) {
  const auto* wide = static_cast<const int32_t*>(positions);
  const auto* narrow = static_cast<const uint8_t*>(positions);
  scatter(pool, dx, [&](const Taps& taps) HWY_ATTR {
    const Block gradient = load(dy + taps.result());
    const Positions winner =
        pool.wide_positions ? hn::LoadU(Ints(), wide + taps.result())
                            : hn::PromoteTo(Ints(), hn::LoadU(Bytes(), narrow + taps.result()));
    taps.for_each([&](int64_t offset, int32_t position) HWY_ATTR {
      const auto won = hn::RebindMask(Floats(), winner == hn::Set(Ints(), position));
      store(load(dx + offset) + hn::IfThenElseZero(won, gradient), dx + offset);
    });
  });
}

void average(const Pool& pool, Range rows, const float* x, float* y) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (Taps taps(pool, row); taps; taps.next()) {
      Block sum = splat(0);
      taps.for_each([&](int64_t offset, int32_t /*position*/)
                        HWY_ATTR { sum += load(x + offset); });
      store(sum / divisor(pool, taps), y + taps.result());
    }
  }
}

void average_backward(const Pool& pool, const float* dy, float* dx) {
  scatter(pool, dx, [&](const Taps& taps) HWY_ATTR {
    const Block gradient = load(dy + taps.result()) / divisor(pool, taps);
    taps.for_each([&](int64_t offset, int32_t /*position*/)
                      HWY_ATTR { store(load(dx + offset) + gradient, dx + offset); });
  });
}

constexpr PoolingLoops loops{max, max_backward, average, average_backward};

}  // namespace
}  // namespace tenon::cpu::spatial::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::spatial {

const PoolingLoops& pooling_loops(Isa isa) { return *TENON_FOR_ISA(isa, loops); }

}  // namespace tenon::cpu::spatial
#endif
