#include "request.hpp"

namespace tenon::zoo {
namespace {

/// Far beyond any model, and small enough that no product of three such sizes needs a check.
constexpr int64_t largest_size = 2'000'000;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = text.find(separator); end != text.npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

template <class Number>
bool parse(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

bool parse_size(std::string_view text, int64_t& size) {
  return parse(text, size) && size > 0 && size <= largest_size;
}

}  // namespace

Request::Request(std::string_view settings, std::span<const std::string_view> known, Dict sizes)
    : sizes_(std::move(sizes)) {
  if (settings.empty()) return;
  for (const std::string_view setting : split(settings, ',')) {
    const size_t equals = setting.find('=');
    require(equals != setting.npos, "expected key=value, but found ", quote(setting));
    const std::string_view key = setting.substr(0, equals);
    require(std::ranges::find(known, key) != known.end(), "there is no key ", quote(key),
            "; the keys are ", join(known));
    require(values_.emplace(key, setting.substr(equals + 1)).second, key, " is given twice");
  }
}

std::optional<Shape> Request::extents(const std::string& key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  Shape extents;
  for (const std::string_view piece : split(found->second, 'x')) {
    require(parse_size(piece, extents.emplace_back()), key, " takes numbers from 1 to ",
            largest_size, " as in 64x64, not ", quote(found->second));
  }
  return extents;
}

std::optional<int64_t> Request::count(const std::string& key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  int64_t count = 0;
  require(parse_size(found->second, count), key, " takes a number from 1 to ", largest_size,
          ", not ", quote(found->second));
  return count;
}

double Request::rate(const std::string& key) const {
  const auto found = values_.find(key);
  double rate = 0;
  if (found == values_.end()) return rate;
  require(parse(found->second, rate) && rate >= 0 && rate < 1, key,
          " takes a number from 0 to less than 1, not ", quote(found->second));
  return rate;
}

}  // namespace tenon::zoo
