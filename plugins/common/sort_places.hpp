// The order that argsort gives.
#pragma once

#include <algorithm>
#include <span>

#include "common/scalar_math.hpp"

namespace tenon {

/// By `value_at`, with NaN as the largest; equal ones by their places.
template <class ValueAt>
void sort_places(std::span<int64_t> places, bool descending, ValueAt value_at) {
  std::sort(places.begin(), places.end(), [&](int64_t a, int64_t b) {
    if (scalar::beats(value_at(a), value_at(b))) return descending;
    if (scalar::beats(value_at(b), value_at(a))) return !descending;
    return a < b;
  });
}

}  // namespace tenon
