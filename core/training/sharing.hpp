// Which rows of a batch are this rank's. A process on its own has them all.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace tenon::core {

inline int64_t divided_up(int64_t count, int64_t size) {
  return count / size + (count % size ? 1 : 0);
}

/// The first `takers` ranks get a run of rows each, and the earlier ones what is left over.
inline std::span<const int64_t> part_of(std::span<const int64_t> rows, int64_t rank,
                                        int64_t takers) {
  if (rank >= takers) return {};
  const int64_t each = std::ssize(rows) / takers;
  const int64_t over = std::ssize(rows) % takers;
  return rows.subspan(rank * each + std::min(rank, over), each + (rank < over ? 1 : 0));
}

}  // namespace tenon::core
