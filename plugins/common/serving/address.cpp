#include "address.hpp"

#include <arpa/inet.h>

#include <tenon/error.hpp>

namespace tenon::serving {

Address Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);

  Address address{std::string(host)};
  const std::string_view port = text.substr(colon + 1);
  const auto [end, failure] = std::from_chars(port.begin(), port.end(), address.port);
  require(colon != std::string_view::npos && failure == std::errc() && end == port.end() &&
              !host.empty() && host.find_first_of(is_bracketed ? "/ " : "/ :") == host.npos,
          quote(text), " is not HOST:PORT, as 127.0.0.1:7700 and [::1]:7700 are");
  return address;
}

bool Address::is_loopback() const {
  if (in_addr four{}; inet_pton(AF_INET, host.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  if (in6_addr six{}; inet_pton(AF_INET6, host.c_str(), &six) == 1)
    return IN6_IS_ADDR_LOOPBACK(&six);
  return host == "localhost";
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? cat(host, ':', port) : cat('[', host, "]:", port);
}

}  // namespace tenon::serving
