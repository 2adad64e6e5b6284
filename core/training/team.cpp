#include "training/team.hpp"

#include <cstring>

#include "arguments.hpp"

namespace tenon::core {
namespace {

constexpr uint64_t staging_bytes = 256 << 10;
constexpr double poll_milliseconds = 20;
/// When a rank dies, mpirun sends the others SIGTERM and kills them a second later. So once it is
/// cancelled, rank 0 soon stops waiting, and has the rest of that time for a checkpoint.
constexpr double cancelled_seconds = 0.2;
/// A rank that gives up exits, and then mpirun kills the rest. So the others outwait rank 0, by
/// this much at most, and it has time for a checkpoint.
constexpr double outwaiting_seconds = 30;

}  // namespace

Team::Team(RuntimeRef runtime, const tn_communicator* communicator, double timeout_seconds,
           Cancellation& cancellation)
    : runtime_(runtime),
      communicator_(received(communicator, "the communicator")),
      device_(communicator_.device ? communicator_.device : runtime.host()),
      timeout_seconds_(timeout_seconds),
      cancellation_(cancellation),
      host_staging_(Buffer::allocate(runtime.host(), staging_bytes)),
      staging_(device_ == runtime.host() ? host_staging_
                                         : Buffer::allocate(device_, staging_bytes)) {
  require(rank() < size(), "the communicator is rank ", rank(), " of ", size());
  if (rank() > 0) timeout_seconds_ += std::min(timeout_seconds, outwaiting_seconds);
}

void Team::start(Operation operation, const Buffer& buffer, uint64_t bytes, DType dtype) {
  require(operation && communicator_.wait && communicator_.abort,
          "the communicator lacks callbacks, and serves only for planning");
  const tn_collective collective{
      sizeof collective, buffer.get(), 0, bytes / size_of(dtype), to_c(dtype), 0, nullptr};
  in_use_.push_back(buffer);
  check_call(operation(communicator_.state, &collective));
}

void Team::start_sum(const Buffer& buffer, DType dtype) {
  start(communicator_.all_reduce, buffer, buffer.size(), dtype);
}

void Team::wait() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point began = Clock::now();
  for (uint32_t is_done = 0;;) {
    check_call(communicator_.wait(communicator_.state, poll_milliseconds, &is_done));
    if (is_done) return in_use_.clear();
    const double seconds = std::chrono::duration<double>(Clock::now() - began).count();
    if (rank() == 0 && seconds >= cancelled_seconds && cancellation_.wait(0)) {
      runtime_.log(TN_LOG_WARNING, "ending without the other ranks, which are slow or lost");
      give_up({TN_CANCELLED, "cancelled"});
    }
    if (seconds >= timeout_seconds_) {
      give_up(
          {TN_IO, cat("a rank is lost: rank ", rank(), " has had no answer for ", timeout_seconds_,
                      " s; if the others are only slow, raise rank_timeout")});
    }
  }
}

void Team::exchange(Operation operation, std::span<std::byte> bytes, DType dtype,
                    bool takes_result) {
  const auto move = [](const Buffer& to, const Buffer& from, uint64_t size) {
    if (to.get() != from.get()) check(tn_buffer_copy(to.get(), 0, from.get(), 0, size));
  };
  for (size_t done = 0; done < bytes.size(); done += staging_bytes) {
    const std::span piece = bytes.subspan(done, std::min(staging_bytes, bytes.size() - done));
    std::memcpy(host_pointer(host_staging_.address()), piece.data(), piece.size());
    move(staging_, host_staging_, piece.size());
    start(operation, staging_, piece.size(), dtype);
    wait();
    if (!takes_result) continue;
    move(host_staging_, staging_, piece.size());
    std::memcpy(piece.data(), host_pointer(host_staging_.address()), piece.size());
  }
}

void Team::sum(std::span<double> numbers) {
  exchange(communicator_.all_reduce, std::as_writable_bytes(numbers), DType::float64, true);
}

void Team::broadcast(std::span<std::byte> bytes) {
  exchange(communicator_.broadcast, bytes, DType::uint8, rank() != 0);
}

void Team::expect_same(std::string_view what, int64_t fingerprint) {
  int64_t first = fingerprint;
  broadcast(std::as_writable_bytes(std::span(&first, 1)));
  require(first == fingerprint, "it has not the same ", what, " as rank 0");
}

bool Team::any(bool holds) {
  double count = holds;
  sum({&count, 1});
  return count > 0;
}

void Team::abort(const tn_error* cause, bool is_alone) {
  if (communicator_.abort) communicator_.abort(communicator_.state, cause, is_alone);
  in_use_.clear();
}

void Team::check_call(tn_error* error) {
  is_broken_ |= error != nullptr;
  check(error);
}

void Team::give_up(const Error& cause) {
  tn_error* error = tn_error_create(cause.code(), cause.what());
  abort(error, true);
  tn_error_release(error);
  is_broken_ = true;
  throw cause;
}

}  // namespace tenon::core
