// The bytes of a .tnn file, on a disk or in memory.
#pragma once

#include <fstream>
#include <tenon/tensor.hpp>

namespace tenon::tnn {

class Container {
 public:
  /// Fails with TN_IO unless it is a regular file that can be read.
  static Container of_file(const std::string& path);
  /// The bytes must outlive it, but not what it gives.
  static Container of_bytes(std::string_view bytes);

  uint64_t size() const { return size_; }

  // The range must lie within size().
  void read(uint64_t offset, void* to, uint64_t bytes);
  /// Host memory. A large part of a file is mapped.
  Buffer keep(RuntimeRef runtime, uint64_t offset, uint64_t bytes);

 private:
  Container() = default;

  uint64_t size_ = 0;
  std::string_view memory_;
  std::string path_;
  std::ifstream file_;
};

}  // namespace tenon::tnn
