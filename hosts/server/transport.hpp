// gRPC: one thread that turns its events into calls to the service.
#pragma once

#include "service.hpp"

namespace tenon::serving {

class Transport {
 public:
  /// Clients can connect when it returns, and are answered once serve() runs.
  Transport(const Listening& listening, const Limits& limits, Service& service);
  ~Transport();

  /// With the port that it got.
  const Address& address() const;

  /// Returns after stop(), when the calls in hand have ended.
  void serve();
  /// From any thread.
  void stop();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace tenon::serving
