#include "line_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <tenon/error.hpp>

namespace tenon::metrics {

namespace {

/// As a process that was killed may leave it.
bool ends_within_a_line(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  std::ifstream file(path);
  char last = '\n';
  file.seekg(-1, std::ios::end).get(last);
  return last != '\n';
}

}  // namespace

LineFile::LineFile(std::string path) : path_(std::move(path)) {
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::file_status status = fs::status(path_, absent);
  const fs::path place = fs::exists(status) ? fs::path(path_) : fs::path(path_).parent_path() / ".";
  if (fs::is_directory(status)) {
    error_ = EISDIR;
  } else if (path_.empty() || access(place.c_str(), W_OK) != 0) {
    error_ = path_.empty() ? ENOENT : errno;
  }
  check_writes();
}

void LineFile::open(bool appends) {
  descriptor_ =
      ::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (appends ? O_APPEND : O_TRUNC), 0666);
  if (descriptor_ < 0) error_ = errno;
  check_writes();
  if (appends && ends_within_a_line(path_)) pending_ = "\n";
  flusher_ = std::thread(&LineFile::flush_periodically, this);
}

LineFile::~LineFile() {
  if (!flusher_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closing_changed_.notify_one();
  flusher_.join();
  close(descriptor_);
}

void LineFile::add(std::string_view line) {
  const std::lock_guard lock(mutex_);
  check_writes();
  pending_ += line;
}

void LineFile::flush() {
  const std::lock_guard lock(mutex_);
  write_pending();
  check_writes();
}

void LineFile::flush_periodically() {
  std::unique_lock lock(mutex_);
  do {
    closing_changed_.wait_for(lock, std::chrono::milliseconds(500), [&] { return closing_; });
    write_pending();
  } while (!closing_);
}

void LineFile::write_pending() noexcept {
  for (std::string_view rest = pending_; !rest.empty() && error_ == 0;) {
    const ssize_t written = write(descriptor_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      error_ = errno;
    }
  }
  pending_.clear();
}

void LineFile::check_writes() const {
  if (error_) fail(TN_IO, "cannot write ", path_, ": ", std::generic_category().message(error_));
}

}  // namespace tenon::metrics
