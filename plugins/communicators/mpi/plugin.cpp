// The communicator `mpi`. MPI moves data only while it is being called, so a thread polls it while
// the trainer computes, and the trainer's own thread while it waits.
#include <chrono>
#include <condition_variable>
#include <tenon/plugin/communicator.hpp>
#include <thread>

#include "collectives.hpp"
#include "farewells.hpp"

namespace tenon::mpi {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Less than this is not worth waking the thread for.
constexpr uint64_t least_background_bytes = 512 << 10;
/// How long a rank that has failed gives the others to finish their step and hear of it. When it
/// exits, mpirun kills them.
constexpr auto parting_time = 60s;

/// Polls without a pause for a while after each success, and then ever more rarely, since the
/// cores are wanted for computing.
class Backoff {
 public:
  explicit Backoff(Clock::duration eager) : eager_(eager) {}

  void pause(std::unique_lock<std::mutex>& lock, bool has_advanced) {
    lock.unlock();
    const Clock::time_point now = Clock::now();
    if (has_advanced) since_ = now;
    if (now - since_ < eager_) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::clamp<Clock::duration>((now - since_) / 8, 50us, 1ms));
    }
    lock.lock();
  }

 private:
  Clock::duration eager_;
  Clock::time_point since_ = Clock::now();
};

struct World {
  World() {
    const std::lock_guard lock(Library::get().mutex);
    handle = Library::get().open();
    MPI_Comm_rank(handle, &rank);
    MPI_Comm_size(handle, &size);
  }

  MPI_Comm handle;
  int rank = 0;
  int size = 0;
};

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(RuntimeRef runtime) : runtime_(runtime) {}

  ~MpiCommunicator() override {
    std::unique_lock lock(mutex_);
    is_closing_ = true;
    collectives_.drop_all();
    lock.unlock();
    has_work_.notify_one();
    poller_.join();
    tn_error_release(guard([&] { part(); }));
  }

  uint32_t rank() const override { return world_.rank; }
  uint32_t size() const override { return world_.size; }

  void all_reduce(const tn_collective& collective) override {
    start(Collectives::Kind::sum, collective);
  }
  void broadcast(const tn_collective& collective) override {
    require(collective.root < size(), "there is no rank ", collective.root, " among ", size());
    start(Collectives::Kind::broadcast, collective);
  }

  bool wait(double milliseconds) override {
    const Clock::time_point began = Clock::now();
    std::unique_lock lock(mutex_);
    if (!has_started_any_ && !failure_) {
      farewells_.listen();
      failure_ = farewells_.cause();
    }
    if (!std::exchange(is_awaited_, true)) waiting_ = Backoff(2ms);
    while (!collectives_.empty()) {
      waiting_.pause(lock, advance());
      if (std::chrono::duration<double, std::milli>(Clock::now() - began).count() >= milliseconds)
        break;
    }
    if (failure_) throw Error(*failure_);
    if (!collectives_.empty()) return false;
    has_started_any_ = is_awaited_ = false;
    return true;
  }

  void abort(const Error& cause, bool is_alone) override {
    const std::lock_guard lock(mutex_);
    if (farewells_.has_said()) return;
    collectives_.drop_all();
    failure_ = cause;
    is_alone_ |= is_alone;
    farewells_.say(collectives_.finished_count(), cause);
  }

 private:
  void start(Collectives::Kind kind, const tn_collective& collective) {
    if (collective.ready) check(tn_event_wait(collective.ready));
    const std::lock_guard lock(mutex_);
    if (failure_) throw Error(*failure_);
    collectives_.add(kind, collective);
    has_started_any_ = true;
    is_awaited_ = false;
    if (collective.count * size_of(DType{collective.dtype}) >= least_background_bytes)
      has_work_.notify_one();
  }

  /// Whether it got anywhere. A failure is kept for wait().
  bool advance() {
    try {
      if (collectives_.advance()) return true;
      farewells_.listen();
      failure_ = farewells_.obstacle_to(collectives_.finished_count());
    } catch (const Error& error) {
      failure_ = error;
      is_alone_ = true;
    }
    if (failure_) collectives_.drop_all();
    return false;
  }

  void poll() {
    std::unique_lock lock(mutex_);
    const auto is_needed = [&] { return !collectives_.empty() && !is_awaited_; };
    while (!is_closing_) {
      has_work_.wait(lock, [&] { return is_closing_ || is_needed(); });
      for (Backoff backoff(20us); is_needed();) backoff.pause(lock, advance());
    }
  }

  void part() {
    std::unique_lock lock(mutex_);
    if (!farewells_.has_said()) farewells_.say(collectives_.finished_count(), failure_);
    const auto deadline = failure_ ? Clock::now() + parting_time : Clock::time_point::max();
    for (Backoff backoff(0s); !is_alone_ && Clock::now() < deadline; backoff.pause(lock, false)) {
      if (farewells_.are_over()) return Library::get().close(world_.handle, collectives_.is_idle());
    }
    if (failure_ && rank() != 0 && !farewells_.has_heard_first_rank())
      runtime_.log(TN_LOG_ERROR, "rank ", rank(), ": ", failure_->what());
  }

  RuntimeRef runtime_;
  std::mutex& mutex_ = Library::get().mutex;  // guards all below
  const World world_;
  Collectives collectives_{world_.handle, world_.rank, world_.size};
  Farewells farewells_{world_.handle, world_.rank, world_.size};
  std::optional<Error> failure_;
  bool has_started_any_ = false;  ///< since wait() last found all done
  bool is_awaited_ = false;       ///< so that the caller polls, and the thread need not
  Backoff waiting_{0s};
  bool is_alone_ = false;
  bool is_closing_ = false;
  std::condition_variable has_work_;
  std::thread poller_{[this] { poll(); }};
};

}  // namespace
}  // namespace tenon::mpi

TENON_PLUGIN("mpi", "0.1.0", registrar) {
  registrar.add<tenon::mpi::MpiCommunicator>("mpi", "Joins the processes that mpirun starts");
}
