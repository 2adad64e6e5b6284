#include "worker.hpp"

namespace tenon::eager {
namespace {

thread_local const Worker* serving = nullptr;

}  // namespace

Worker::~Worker() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(machine_.gate);
    is_leaving_ = true;
  }
  work_.notify_one();
  thread_.join();
}

bool Worker::is_this_thread() const { return serving == this; }

Worker::Ticket Worker::post(Command command) {
  if (!thread_.joinable()) thread_ = std::thread(&Worker::serve, this);
  // Under a budget, the inputs of ops that are far ahead would take the room of the one that runs.
  const size_t capacity = machine_.settings.budget ? 1 : capacity_;
  while (posted_ - done_ > capacity) wait_for(posted_ - capacity / 2);
  if (const Job* job = std::get_if<Job>(&command)) {
    for (const Job::Output& output : job->outputs) {
      if (output.storage) output.storage->ticket = posted_ + 1;
    }
  }
  queue_.push_back(std::move(command));
  if (std::exchange(is_asleep_, false)) work_.notify_one();
  return ++posted_;
}

void Worker::call(const std::function<void()>& function) {
  tn_error* error = nullptr;
  wait_for(post([&] { error = guard(function); }));
  check(error);
}

void Worker::wait_for(Ticket ticket) {
  while (done_ < ticket) {
    awaited_ = std::min(awaited_, ticket);
    progress_.wait(machine_.gate);
  }
}

void Worker::finish() {
  wait_for(posted_);
  if (machine_.is_device_busy()) call([&] { machine_.finish_devices(); });
}

void Worker::serve() {
  serving = this;
  const std::lock_guard lock(machine_.gate);
  while (!queue_.empty() || !is_leaving_) {
    if (queue_.empty()) {
      is_asleep_ = true;
      work_.wait(machine_.gate);
      continue;
    }
    if (Job* job = std::get_if<Job>(&queue_.front())) {
      machine_.run(std::move(*job));
    } else {
      std::get<1>(queue_.front())();
    }
    queue_.pop_front();
    if (++done_ < awaited_) continue;
    awaited_ = UINT64_MAX;
    progress_.notify_all();
  }
  machine_.finish_devices();
}

}  // namespace tenon::eager
