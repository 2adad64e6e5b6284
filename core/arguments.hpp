// Taking in what a caller of the C ABI passes.
#pragma once

#include <tenon/handle.hpp>

namespace tenon::core {

template <class T>
T* given(T* pointer, const char* what) {
  require(pointer != nullptr, what, " is NULL");
  return pointer;
}

/// A sized struct as this version knows it, whichever version the caller has.
template <class Struct>
Struct received(const Struct* from, const char* what) {
  require(given(from, what)->struct_size >= sizeof(uint64_t), what, " has no struct_size");
  auto copy = sized<Struct>();
  tn_fill(&copy, from);
  return copy;
}

template <class T>
std::span<T> given_array(T* items, uint64_t count, const char* what) {
  return {count ? given(items, what) : items, count};
}

}  // namespace tenon::core
