#include "secrets.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <tenon/error.hpp>

namespace tenon::serving {
namespace {

constexpr size_t longest_pem = 4 << 20;
constexpr size_t longest_token = 4 << 10;  // gRPC takes 8 KiB of headers

/// Without a byte order mark.
std::string read_text(const std::string& path, size_t most) {
  std::string text(most + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  text.resize(file.gcount());
  require(text.size() <= most, path, " is longer than ", byte_text(most));
  if (!file.eof()) fail(TN_IO, "cannot read ", path, ": ", std::generic_category().message(errno));
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

}  // namespace

std::string read_pem(const std::string& path) {
  std::string text = read_text(path, longest_pem);
  require(text.find("-----BEGIN ") != std::string::npos, path, " is not in PEM format");
  return text;
}

std::string read_authorization(const std::string& path) {
  constexpr const char* blanks = " \t\r\n";
  std::string token = read_text(path, longest_token);
  token.erase(token.find_last_not_of(blanks) + 1).erase(0, token.find_first_not_of(blanks));
  require(!token.empty() && std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }),
          path, " must hold a token: one word of ASCII");
  return "Bearer " + token;
}

}  // namespace tenon::serving
