#include "delivery.hpp"

#include "common/serving/upload.hpp"

namespace tenon::serving {

using namespace std::chrono_literals;

Delivery::Delivery(const Endpoint& to, v1::RegisterRequest request, Buffer file,
                   std::chrono::system_clock::time_point deadline) {
  auto send = [this, to, request = std::move(request), file = std::move(file), deadline]() mutable {
    const Buffer bytes = std::move(file);  // freed as soon as it has been sent
    const auto poll = [this] { require(!is_abandoned_, "the graph is wanted no longer"); };
    try {
      Channel channel(to);
      return upload(channel, request, {host_pointer(bytes.address()), bytes.size()},
                    {deadline, poll});
    } catch (const std::exception& error) {
      return Reply{Status::cancelled, error.what()};
    }
  };
  reply_ = std::async(std::launch::async, std::move(send));
}

Reply Delivery::await(const Patience& patience) const {
  while (reply_.wait_for(poll_interval) != std::future_status::ready) {
    if (patience.poll) patience.poll();
    if (std::chrono::system_clock::now() >= patience.deadline) return {Status::deadline_exceeded};
  }
  return reply_.get();
}

bool Delivery::was_cut_off() const {
  return reply_.wait_for(0s) == std::future_status::ready && !reply_.get().ok() &&
         code_of(reply_.get().status) == TN_IO;
}

}  // namespace tenon::serving
