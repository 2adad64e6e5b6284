#include "suggestion.hpp"

#include <algorithm>
#include <numeric>
#include <tenon/text.hpp>
#include <utility>

namespace tenon::core {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column <= b.size(); ++column) {
      const size_t replaced = diagonal + (letter == b[column - 1] ? 0 : 1);
      diagonal =
          std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  constexpr size_t most_listed = 10;
  const std::string* nearest = nullptr;
  size_t least = std::min<size_t>((name.size() + 1) / 3, 4) + 1;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(name, candidate);
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  if (nearest) return cat("; did you mean ", quote(*nearest), '?');
  if (known.empty() || known.size() > most_listed) return {};
  return cat(known.size() == 1 ? "; there is only " : "; there are ", join(known));
}

}  // namespace tenon::core
