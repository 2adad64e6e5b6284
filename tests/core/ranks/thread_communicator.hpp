// A communicator whose ranks are threads, each with a runtime of its own.
#pragma once

#include <condition_variable>
#include <cstring>
#include <map>
#include <optional>
#include <tenon/plugin/communicator.hpp>
#include <tenon/tensor.hpp>

namespace tenon::test {

using Bytes = std::vector<std::byte>;

struct Meeting {
  explicit Meeting(uint32_t ranks) : size(ranks) {}

  const uint32_t size;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<size_t, std::map<uint32_t, Bytes>> given;  ///< by collective, and then by rank
  std::optional<Error> cause;
};

class ThreadCommunicator final : public Communicator {
 public:
  ThreadCommunicator(Meeting& meeting, uint32_t rank, RuntimeRef runtime, tn_device* device)
      : meeting_(meeting), rank_(rank), runtime_(runtime), device_(device) {}

  uint32_t rank() const override { return rank_; }
  uint32_t size() const override { return meeting_.size; }
  tn_device* device() const override { return device_; }

  void all_reduce(const tn_collective& collective) override { start(collective, true); }
  void broadcast(const tn_collective& collective) override { start(collective, false); }

  bool wait(double milliseconds) override {
    std::unique_lock lock(meeting_.mutex);
    for (; finished_ < started_.size(); ++finished_) {
      const auto& parts = meeting_.given[finished_];
      meeting_.changed.wait_for(lock, std::chrono::duration<double, std::milli>(milliseconds),
                                [&] { return parts.size() == size() || meeting_.cause; });
      if (parts.size() < size() && meeting_.cause) throw Error(*meeting_.cause);
      if (parts.size() < size()) return false;
      const auto& [collective, sums] = started_[finished_];
      const Bytes result = !sums                                       ? parts.at(collective.root)
                           : DType{collective.dtype} == DType::float32 ? sum_of<float>(parts)
                                                                       : sum_of<double>(parts);
      Buffer source;
      check(tn_buffer_borrow(runtime_.get(), result.data(), result.size(), nullptr, nullptr,
                             source.out()));
      check(tn_buffer_copy(collective.buffer, collective.offset, source.get(), 0, result.size()));
    }
    return true;
  }

  void abort(const Error& cause, bool /*is_alone*/) override {
    const std::lock_guard lock(meeting_.mutex);
    if (!meeting_.cause)
      meeting_.cause.emplace(cause.code(), cat("rank ", rank_, ": ", cause.what()));
    meeting_.changed.notify_all();
  }

  size_t started_count() const { return started_.size(); }

 private:
  void start(const tn_collective& collective, bool sums) {
    require(tn_buffer_device(collective.buffer) == device_, "the buffer is on another device");
    const auto size = static_cast<int64_t>(collective.count) * size_of(DType{collective.dtype});
    const Tensor host =
        Tensor::view(Buffer(collective.buffer), collective.offset, DType::uint8, {size}, {1})
            .to_host();
    const std::byte* first = host_pointer(host.address());
    const std::lock_guard lock(meeting_.mutex);
    auto& parts = meeting_.given[started_.size()];
    require(parts.empty() || std::ssize(parts.begin()->second) == size,
            "the ranks are out of step");
    parts[rank_].assign(first, first + size);
    started_.emplace_back(collective, sums);
    meeting_.changed.notify_all();
  }

  template <class T>
  static Bytes sum_of(const std::map<uint32_t, Bytes>& parts) {
    std::vector<T> total(parts.at(0).size() / sizeof(T));
    std::vector<T> part(total.size());
    for (const auto& [rank, bytes] : parts) {
      std::memcpy(part.data(), bytes.data(), bytes.size());
      std::ranges::transform(total, part, total.begin(), std::plus());
    }
    const std::span bytes = std::as_bytes(std::span(total));
    return {bytes.begin(), bytes.end()};
  }

  Meeting& meeting_;
  uint32_t rank_;
  RuntimeRef runtime_;
  tn_device* device_;
  std::vector<std::pair<tn_collective, bool>> started_;
  size_t finished_ = 0;
};

}  // namespace tenon::test
