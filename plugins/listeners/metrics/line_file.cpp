#include "line_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <tenon/error.hpp>

namespace tenon::metrics {

LineFile::LineFile(std::string path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) error_ = errno;
  check_writes();
  flusher_ = std::thread(&LineFile::flush_periodically, this);
}

LineFile::~LineFile() {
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
