// A trainer's hold on the other ranks of its job. What waits for them is a collective: every rank
// calls it, in the same order.
#pragma once

#include <tenon/tensor.hpp>

#include "training/cancellation.hpp"

namespace tenon::core {

class Team {
 public:
  Team(RuntimeRef runtime, const tn_communicator* communicator, double timeout_seconds,
       Cancellation& cancellation);

  int64_t rank() const { return communicator_.rank; }
  int64_t size() const { return communicator_.size; }
  tn_device* device() const { return device_; }

  /// Of the whole buffer, which is on device(). It is done once a later collective has returned.
  void start_sum(const Buffer& buffer, DType dtype);

  // Collectives.
  void sum(std::span<double> numbers);
  /// Rank 0's, which it only reads.
  void broadcast(std::span<std::byte> bytes);
  /// Fails on the ranks whose fingerprint is not that of rank 0.
  void expect_same(std::string_view what, int64_t fingerprint);
  /// Whether it holds on any rank.
  bool any(bool holds);

  /// Whether a collective has failed, so that the others may be gone.
  bool is_broken() const { return is_broken_; }
  void abort(const tn_error* cause, bool is_alone = false);

 private:
  using Operation = decltype(tn_communicator::all_reduce);

  void start(Operation operation, const Buffer& buffer, uint64_t bytes, DType dtype);
  void wait();
  /// Through the staging buffers, a piece at a time.
  void exchange(Operation operation, std::span<std::byte> bytes, DType dtype, bool takes_result);
  void check_call(tn_error* error);
  [[noreturn]] void give_up(const Error& cause);

  RuntimeRef runtime_;
  tn_communicator communicator_;
  tn_device* device_;
  double timeout_seconds_;
  Cancellation& cancellation_;
  Buffer host_staging_;
  Buffer staging_;  ///< the same, if the device is the host
  std::vector<Buffer> in_use_;
  bool is_broken_ = false;
};

}  // namespace tenon::core
