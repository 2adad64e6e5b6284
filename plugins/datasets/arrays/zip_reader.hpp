// The entries of a zip archive.
#pragma once

#include <tenon/runtime.hpp>
#include <vector>

#include "byte_source.hpp"

namespace tenon::arrays {

struct ZipEntry {
  std::string name;
  std::unique_ptr<ByteSource> source;
};

/// The entries keep the archive open. One that is itself gzipped is inflated into memory.
std::vector<ZipEntry> open_zip(RuntimeRef runtime, const std::string& path);

}  // namespace tenon::arrays
