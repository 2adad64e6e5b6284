// A file of lines that others may follow while it grows.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace tenon::metrics {

/// Adding a line makes no system call. A thread writes what has gathered twice a second, in whole
/// lines, however long the caller stays away. Its failure is thrown by the next call.
class LineFile {
 public:
  /// Fails if it cannot be written, and changes nothing yet.
  explicit LineFile(std::string path);
  LineFile(const LineFile&) = delete;
  LineFile& operator=(const LineFile&) = delete;
  ~LineFile();

  /// Before the first line.
  void open(bool appends);
  bool is_open() const { return descriptor_ >= 0; }
  /// With its line end.
  void add(std::string_view line);
  void flush();

 private:
  void flush_periodically();
  void write_pending() noexcept;
  void check_writes() const;

  std::string path_;
  int descriptor_ = -1;
  std::mutex mutex_;  // guards all below
  std::condition_variable closing_changed_;
  bool closing_ = false;
  int error_ = 0;
  std::string pending_;
  std::thread flusher_;
};

}  // namespace tenon::metrics
