// Files of arrays: npy, npz and IDX, each gzipped or not.
#pragma once

#include <tenon/dict.hpp>

#include "array.hpp"

namespace tenon::arrays {

struct NamedArray {
  std::string name;  ///< empty for a lone array without one
  Array array;
};

tn_match probe_file(const std::string& path);
std::vector<NamedArray> open_arrays(RuntimeRef runtime, const std::string& path);

/// As .npy or .npz, by the path's ending.
void write_arrays(const std::string& path, const Dict& tensors);

}  // namespace tenon::arrays
