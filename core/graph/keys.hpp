// Byte strings that are equal for things that can stand for each other, for use in hash maps. Where
// one holds an address, the object must be kept for as long as the key is.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

template <class T>
void append_bytes(std::string& key, const T* items, size_t count = 1) {
  key.append(reinterpret_cast<const char*>(&count), sizeof count);
  if (count) key.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

/// Constants up to this size are known by their elements, and larger ones by their address.
inline constexpr int64_t most_compared_bytes = 1 << 10;

/// The type, the shape and the elements of row-major host data.
std::string key_of(const Tensor& host);
/// Equal for calls that give the same results.
std::string key_of(const tn_call& call);
/// Equal for specialised graphs that do the same work.
std::string key_of(const Graph& graph);

}  // namespace tenon::core
