#include "worker_pool.hpp"

#include "refusal.hpp"

namespace tenon::serving {
namespace {

/// How long an idle worker may keep a graph that has been forgotten.
constexpr auto tidy_interval = std::chrono::seconds(1);

}  // namespace

WorkerPool::WorkerPool(RuntimeRef log, std::vector<std::string> flags, const Limits& limits)
    : log_(log), flags_(std::move(flags)), limits_(limits) {
  std::vector<std::future<void>> starts;
  for (uint64_t index = 0; index < limits.workers; ++index) {
    std::promise<void> started;
    starts.push_back(started.get_future());
    attendants_.emplace_back(std::bind_front(&WorkerPool::attend, this), std::move(started));
  }
  for (std::future<void>& start : starts) start.get();
}

void WorkerPool::submit(Job job) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(job));
  }
  has_job_.notify_one();
}

void WorkerPool::drop_cancelled() {
  const std::lock_guard lock(mutex_);
  queue_.remove_if([](const Job& job) { return job.is_cancelled(); });
}

WorkerPool::Figures WorkerPool::figures() const {
  const std::lock_guard lock(mutex_);
  return {running_, queue_.size(), restarts_};
}

void WorkerPool::attend(const std::stop_token& stop, std::promise<void> started) {
  std::optional<WorkerProcess> worker;
  try {
    worker.emplace(flags_, limits_);
    started.set_value();
  } catch (...) {
    return started.set_exception(std::current_exception());
  }
  while (!stop.stop_requested()) {
    std::optional<Job> job = next(stop);
    Reply reply;
    try {
      revive(worker);
      worker->tidy();
      // One that was cancelled before it was queued has not been dropped.
      const bool is_wanted = job && Clock::now() < job->deadline && !job->is_cancelled();
      if (job) reply = is_wanted ? worker->perform(*job) : overdue(limits_);
    } catch (...) {
      reply = current_failure();
      log_.log(TN_LOG_ERROR, reply.body);
    }
    if (!job) continue;
    // What the job held is free by the time its client hears of it.
    const auto finish = std::move(job->finish);
    job.reset();
    --running_;
    finish(std::move(reply));
  }
}

std::optional<Job> WorkerPool::next(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!has_job_.wait_for(lock, stop, tidy_interval, [&] { return !queue_.empty(); }))
    return std::nullopt;
  Job job = std::move(queue_.front());
  queue_.pop_front();
  ++running_;
  return job;
}

void WorkerPool::revive(std::optional<WorkerProcess>& worker) {
  if (worker) {
    const std::optional<std::string>& end = worker->end();
    if (!end) return;
    log_.log(TN_LOG_WARNING, "a worker ", *end, ", and is started again");
  }
  worker.emplace(flags_, limits_);
  ++restarts_;
}

}  // namespace tenon::serving
