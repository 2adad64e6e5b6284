// A trainer's state in a file. docs/checkpoints.md describes the format.
#pragma once

#include <fstream>
#include <map>
#include <tenon/dict.hpp>

namespace tenon::checkpoint {

/// Whole or not at all, straight from the tensors.
void write_state(const std::string& path, const Dict& state);

class StateFile {
 public:
  /// Reads it through. Fails with TN_INVALID if it is damaged, and with TN_UNSUPPORTED if it is of
  /// a later version.
  StateFile(RuntimeRef runtime, std::string path);

  /// With placeholders for the tensors.
  const Dict& state() const { return state_; }
  Tensor load(const char* key);

 private:
  void verify();
  void read_entry();
  Tensor read_tensor(const std::string& key);

  void seek(uint64_t offset);
  void read(void* data, uint64_t bytes);
  uint64_t read_word();
  /// Of items that take at least so many bytes each.
  uint64_t read_count(uint64_t item_bytes);
  std::string read_text();

  RuntimeRef runtime_;
  std::string path_;
  std::ifstream file_;
  uint64_t position_ = 0;
  uint64_t end_ = 0;  ///< of what may be read
  Dict state_;
  std::map<std::string, uint64_t> offsets_;  ///< of the tensors' elements
};

}  // namespace tenon::checkpoint
