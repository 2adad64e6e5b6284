// A folder of images, with a subfolder for each class.
#pragma once

#include <tenon/runtime.hpp>
#include <vector>

#include "decoder.hpp"

namespace tenon::images {

struct Example {
  std::string path;
  int64_t class_index;
  ImageHeader header;
};

/// In the order of their names, so that every machine numbers them alike.
struct Folder {
  /// Reads every image's header, and logs what it found and what it passed over.
  Folder(RuntimeRef runtime, std::string folder);

  std::string path;
  std::vector<std::string> classes;
  std::vector<Example> examples;
};

}  // namespace tenon::images
