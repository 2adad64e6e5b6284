#include "folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <tenon/error.hpp>

#include "common/atomic_file.hpp"

namespace tenon::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "checkpoint-";
constexpr size_t least_digits = 9;

std::string name_of(int64_t updates) {
  const std::string digits = cat(updates);
  return cat(prefix, std::string(least_digits - std::min(least_digits, digits.size()), '0'), digits,
             ".tnc");
}

void check_io(const std::error_code& error, const char* action, const std::string& path) {
  if (error) fail(TN_IO, "cannot ", action, ' ', path, ": ", error.message());
}

}  // namespace

Folder::Folder(std::string path) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  check_io(error, "make the folder", path_);
  const AtomicFile trial(file(0));  // so that a folder that cannot be written is known at once

  descriptor_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) check_io({errno, std::generic_category()}, "open", path_);
  // Some file systems have no locks, and are used without.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    fail(TN_IO, "another run is writing its checkpoints to ", path_);
  }
  AtomicFile::remove_abandoned(path_);
}

Folder::~Folder() { close(descriptor_); }

std::string Folder::file(int64_t updates) const { return fs::path(path_) / name_of(updates); }

std::vector<int64_t> Folder::list() const {
  std::vector<int64_t> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix)) continue;
    int64_t updates = 0;
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), updates);
    if (name == name_of(updates)) found.push_back(updates);
  }
  check_io(error, "list", path_);
  std::ranges::sort(found, std::greater());
  return found;
}

std::string Folder::set_aside(int64_t updates) const {
  std::string name = file(updates) + ".damaged";
  std::error_code error;
  fs::rename(file(updates), name, error);
  check_io(error, "rename", file(updates));
  return name;
}

void Folder::keep_newest(int64_t count) const {
  for (const int64_t updates : list()) {
    if (count-- > 0) continue;
    std::error_code error;
    fs::remove(file(updates), error);
    check_io(error, "remove", file(updates));
  }
}

}  // namespace tenon::checkpoint
