// The folder that holds one run's checkpoints.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::checkpoint {

class Folder {
 public:
  /// Makes it if need be, and holds it against other runs for as long as this lives.
  explicit Folder(std::string path);
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  /// That of the checkpoint after so many updates.
  std::string file(int64_t updates) const;
  /// The checkpoints that there are, the newest first.
  std::vector<int64_t> list() const;

  /// Renames it, so that it is kept but counts no longer. Returns the new name.
  std::string set_aside(int64_t updates) const;
  void keep_newest(int64_t count) const;

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace tenon::checkpoint
