// Writes a zip archive of stored entries, front to back. libzip cannot: it seeks in its output, and
// replaces the target by itself, without syncing.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "common/atomic_file.hpp"

namespace tenon::arrays {

/// Sizes and offsets are always given in their zip64 form, so large files take no other path.
class ZipWriter {
 public:
  explicit ZipWriter(AtomicFile& file) : file_(file) {}

  /// The content is the parts, one after another.
  void add(const std::string& name, std::initializer_list<std::string_view> parts);
  void finish();

 private:
  AtomicFile& file_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace tenon::arrays
