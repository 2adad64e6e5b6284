#include "arguments.hpp"

#include <algorithm>

namespace tenon {

bool Arguments::has(std::string_view flag) const {
  return std::ranges::find(flags, flag, &Argument::flag) != flags.end();
}

std::string Arguments::text(std::string_view flag) const {
  return has(flag) ? all(flag).back() : "";
}

std::vector<std::string> Arguments::all(std::string_view flag) const {
  std::vector<std::string> values;
  tn_origin origin = TN_ORIGIN_CONFIG;
  for (const Argument& argument : flags) {
    if (argument.flag != flag) continue;
    if (argument.origin != origin) values.clear();
    origin = argument.origin;
    values.push_back(argument.value);
  }
  return values;
}

int64_t Arguments::count(std::string_view flag, int64_t fallback) const {
  if (!has(flag)) return fallback;
  const std::string value = text(flag);
  const char* const end = value.data() + value.size();
  int64_t number = 0;
  if (std::from_chars(value.data(), end, number).ptr != end || number < 1) {
    throw UsageError("--", flag, " takes a whole number from 1, not ", quote(value));
  }
  return number;
}

void Arguments::need(std::string_view flag, std::string_view user) const {
  if (!has(flag)) throw UsageError(user, " needs --", flag);
}

}  // namespace tenon
