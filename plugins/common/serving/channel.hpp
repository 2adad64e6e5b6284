// A client's connection to a server.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "address.hpp"
#include "protocol.hpp"

namespace tenon::serving {

struct Endpoint {
  Address address;
  bool uses_tls = false;
  std::string authorities{};  ///< in PEM format; empty for the system's
  std::string authorization{};
};

constexpr auto poll_interval = std::chrono::milliseconds(10);

/// How long a caller waits.
struct Patience {
  std::chrono::system_clock::time_point deadline;
  /// Called every few milliseconds. If it throws, the call is cancelled and throws the same.
  std::function<void()> poll{};
};

/// For one thread at a time. It connects at the first call, and afresh after one that found the
/// server unavailable.
class Channel {
 public:
  explicit Channel(Endpoint endpoint);
  ~Channel();

  const Endpoint& endpoint() const { return endpoint_; }

  Reply call(const char* method, const std::string& request, const Patience& patience);
  /// Sends what `next` gives, until that is nothing.
  Reply stream(const char* method, const std::function<std::optional<std::string>()>& next,
               const Patience& patience);

 private:
  struct Connection;
  class Call;

  Connection& connection(const Patience& patience);

  Endpoint endpoint_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace tenon::serving
