// A tenon-server of a test's own, on a loopback port that the system picks.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tenon::test {

class ServerProcess {
 public:
  /// Returns when it listens, or has ended. Its standard error goes to `log`, if that is given.
  explicit ServerProcess(const std::vector<std::string>& flags, const std::string& log = {});
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  /// Empty if it never listened.
  const std::string& address() const { return address_; }
  std::string executor_spec() const { return "remote:address=" + address_; }

  pid_t pid() const { return pid_; }
  std::vector<pid_t> workers() const;
  /// With that of its workers.
  int64_t resident_bytes() const;

  /// Sends a signal, unless that is 0, and waits for the exit status: negative after a signal.
  int end(int signal);

 private:
  pid_t pid_ = 0;
  std::string address_;
};

}  // namespace tenon::test
