// Writing a file whole or not at all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tenon {

/// Writes beside the target; commit() syncs and renames. Without a commit the target is untouched
/// and nothing is left behind. A symbolic link is followed, and a replaced file keeps its
/// permissions. Failures are TN_IO, and name the target.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, size_t bytes);
  uint64_t size() const { return size_; }
  /// Does all that can fail for want of space, for writers of several files to call before any
  /// commit.
  void sync();
  void commit();

  /// Removes what processes that were killed while writing have left in a folder.
  static void remove_abandoned(const std::string& folder);

 private:
  [[noreturn]] void fail_with_errno() const;

  std::string path_;
  std::string target_;
  std::string temporary_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

}  // namespace tenon
