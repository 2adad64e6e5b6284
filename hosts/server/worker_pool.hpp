// The queue of jobs, and the workers that take them. Safe from any thread.
#pragma once

#include <condition_variable>
#include <future>
#include <list>
#include <thread>

#include "worker_process.hpp"

namespace tenon::serving {

class WorkerPool {
 public:
  struct Figures {
    uint64_t running, waiting, restarts;
  };

  /// Returns when every worker is ready. One that ends is replaced.
  WorkerPool(RuntimeRef log, std::vector<std::string> flags, const Limits& limits);

  void submit(Job job);
  void drop_cancelled();
  Figures figures() const;

 private:
  void attend(const std::stop_token& stop, std::promise<void> started);
  std::optional<Job> next(const std::stop_token& stop);
  void revive(std::optional<WorkerProcess>& worker);

  RuntimeRef log_;
  const std::vector<std::string> flags_;
  const Limits& limits_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::list<Job> queue_;
  std::atomic<uint64_t> running_ = 0;
  std::atomic<uint64_t> restarts_ = 0;
  std::vector<std::jthread> attendants_;  ///< one for each worker
};

}  // namespace tenon::serving
