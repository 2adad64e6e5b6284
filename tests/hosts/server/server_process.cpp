#include "server_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

namespace tenon::test {

ServerProcess::ServerProcess(const std::vector<std::string>& flags, const std::string& log) {
  std::vector<const char*> words{TENON_SERVER, "--listen=127.0.0.1:0", "--log-level=warning"};
  for (const std::string& flag : flags) words.push_back(flag.c_str());
  words.push_back(nullptr);

  int output[2];
  if (pipe2(output, O_CLOEXEC) != 0 || (pid_ = fork()) < 0)
    throw std::runtime_error("cannot start the server");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // so that a test that crashes leaves none behind
    dup2(output[1], STDOUT_FILENO);
    if (!log.empty()) dup2(creat(log.c_str(), 0600), STDERR_FILENO);
    execv(words[0], const_cast<char**>(words.data()));
    _exit(127);
  }
  close(output[1]);
  std::string line;
  for (char c = 0; read(output[0], &c, 1) == 1 && c != '\n';) line += c;
  close(output[0]);
  address_ = line.substr(line.rfind(' ') + 1);
}

ServerProcess::~ServerProcess() { end(SIGKILL); }

std::vector<pid_t> ServerProcess::workers() const {
  std::vector<pid_t> workers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t process = 0, parent = 0;
    std::string name, state;
    std::ifstream(entry.path() / "stat") >> process >> name >> state >> parent;
    if (parent == pid_ && state != "Z") workers.push_back(process);
  }
  return workers;
}

int64_t ServerProcess::resident_bytes() const {
  std::vector<pid_t> processes = workers();
  processes.push_back(pid_);
  int64_t pages = 0;
  for (const pid_t process : processes) {
    int64_t mapped = 0, resident = 0;
    std::ifstream("/proc/" + std::to_string(process) + "/statm") >> mapped >> resident;
    pages += resident;
  }
  return pages * sysconf(_SC_PAGESIZE);
}

int ServerProcess::end(int signal) {
  if (!pid_) return 0;
  kill(pid_, signal);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace tenon::test
