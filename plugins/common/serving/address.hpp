// Where a server listens.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::serving {

struct Address {
  /// HOST:PORT, with an IPv6 host in brackets.
  static Address parse(std::string_view text);

  /// By its spelling alone: what a name resolves to is not ours to trust.
  bool is_loopback() const;
  std::string text() const;

  std::string host;
  uint16_t port = 0;
};

}  // namespace tenon::serving
