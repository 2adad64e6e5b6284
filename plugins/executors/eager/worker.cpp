#include "worker.hpp"

namespace tenon::eager {
namespace {

// A thread's OpenMP team lasts as long as it does, and while there are two teams neither spins. So
// an idle worker ends, or it would slow down the graphs that the program runs afterwards.
constexpr std::chrono::milliseconds longest_idle(100);

thread_local const Worker* serving = nullptr;

}  // namespace

Worker::~Worker() {
  {
    const std::lock_guard lock(machine_.gate);
    wait_for(posted_);
    machine_.finish_devices();
    is_leaving_ = true;
  }
  work_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool Worker::is_this_thread() const { return serving == this; }

Worker::Ticket Worker::post(Command command) {
  // Under a budget, the inputs of ops that are far ahead would take the room of the one that runs.
  const size_t capacity = machine_.settings.budget ? 1 : capacity_;
  while (posted_ - done_ > capacity) wait_for(posted_ - capacity / 2);
  if (!is_serving_) {
    if (thread_.joinable()) thread_.join();
    thread_ = std::thread(&Worker::serve, this);
    is_serving_ = true;
  }
  if (const Job* job = std::get_if<Job>(&command)) {
    for (const Job::Output& output : job->outputs) {
      if (output.storage) output.storage->ticket = posted_ + 1;
    }
  }
  queue_.push_back(std::move(command));
  if (queue_.size() == 1) work_.notify_one();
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
  const auto is_called = [&] { return !queue_.empty() || is_leaving_; };
  while ((is_called() || work_.wait_for(machine_.gate, longest_idle, is_called)) && !is_leaving_) {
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
  is_serving_ = false;
}

}  // namespace tenon::eager
