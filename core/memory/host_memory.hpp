// What the operating system gives the host.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::core {

constexpr uint64_t round_up(uint64_t bytes, uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/// Aligned, or null.
void* allocate_on_host(uint64_t bytes) noexcept;
void free_on_host(void* memory, uint64_t bytes) noexcept;
/// Lowers the resident size by the small blocks that have been freed.
void trim_host_heap() noexcept;

/// A writable mapping of a new file without a name, whose room on the disk is reserved.
void* map_temporary_file(const std::string& folder, uint64_t bytes);

}  // namespace tenon::core
