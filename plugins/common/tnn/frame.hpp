// What surrounds the description in a .tnn file, and the limits that writer and reader share.
// docs/tnn.md is the specification.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tenon::tnn {

inline constexpr std::string_view magic = "\x89TNN\r\n\x1a\n";
/// Grows only when a reader of the version before would misread a file.
inline constexpr uint32_t format_version = 1;
inline constexpr uint64_t header_bytes = 64;
inline constexpr uint64_t alignment = 64;

inline constexpr uint64_t most_description_bytes = uint64_t{1} << 30;
inline constexpr int deepest_nesting = 64;
/// With a subgraph counted each time that it is used.
inline constexpr uint64_t most_nodes = uint64_t{1} << 24;

constexpr uint64_t aligned(uint64_t offset) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// CRC-32, as in zlib and PNG.
uint32_t checksum(const void* data, uint64_t bytes);

struct Header {
  uint32_t version = format_version;
  uint32_t description_checksum = 0;
  uint64_t description_bytes = 0;
  uint64_t file_bytes = 0;

  uint64_t weights_offset() const { return aligned(header_bytes + description_bytes); }

  std::array<char, header_bytes> encode() const;
  /// From the first bytes of a file of `size`. Tells a file of another kind from one that is cut
  /// short, damaged or too new.
  static Header decode(std::string_view start, uint64_t size);
};

}  // namespace tenon::tnn
