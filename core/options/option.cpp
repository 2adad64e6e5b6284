#include "options/option.hpp"

#include <cctype>
#include <cmath>
#include <tenon/sizes.hpp>

#include "suggestion.hpp"

namespace tenon::core {
namespace {

const char* keep(std::optional<std::string>& place, const char* text) {
  return text ? place.emplace(text).c_str() : nullptr;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

/// Takes a number from the front of `text`.
template <class T>
std::optional<T> take(std::string_view& text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

Number whole(int64_t value) { return {value, static_cast<double>(value)}; }

Number parse_bool(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "1" || word == "true" || word == "on" || word == "yes") return whole(1);
  if (word == "0" || word == "false" || word == "off" || word == "no") return whole(0);
  fail(TN_INVALID, quote(text), " is neither 0 nor 1");
}

Number parse_int(std::string_view text) {
  std::string_view rest = text;
  const auto value = take<int64_t>(rest);
  require(value && rest.empty(), quote(text), " is not a whole number");
  return whole(*value);
}

Number parse_float(std::string_view text) {
  std::string_view rest = text;
  const auto value = take<double>(rest);
  require(value && rest.empty() && std::isfinite(*value), quote(text), " is not a finite number");
  return {element_cast<int64_t>(*value), *value};
}

Number parse_type(tn_option_type type, std::string_view text) {
  switch (type) {
    case TN_OPTION_BOOL: return parse_bool(text);
    case TN_OPTION_INT: return parse_int(text);
    case TN_OPTION_FLOAT: return parse_float(text);
    case TN_OPTION_SIZE: return whole(parse_size(text));
    default: return {};
  }
}

}  // namespace

DeclaredOption::DeclaredOption(const tn_option& option, std::string name)
    : name_(std::move(name)), option_(option) {
  require(option.type >= TN_OPTION_BOOL && option.type <= TN_OPTION_STRING, "the option ", name_,
          " has no type");
  option_.name = name_.c_str();
  option_.default_value = keep(default_, option.default_value);
  option_.description = keep(description_, or_empty(option.description));
  option_.choices = keep(choices_, option.choices);
  option_.environment_alias = keep(alias_, option.environment_alias);
  if (default_)
    in_context(cat("the default of ", name_), [&] { parse_option(option_, *default_); });
}

Number parse_option(const tn_option& option, std::string_view text) {
  if (option.choices) {
    const auto choices = split(option.choices, '|');
    if (std::find(choices.begin(), choices.end(), text) == choices.end()) {
      fail(TN_INVALID, quote(text), " is not a choice", suggestion(text, choices));
    }
  }
  const Number number = parse_type(option.type, text);
  require(!(option.flags & TN_OPTION_NOT_NEGATIVE) || number.as_float >= 0,
          "it must not be negative, but is ", text);
  require(!(option.flags & TN_OPTION_POSITIVE) || number.as_float > 0,
          "it must be more than 0, but is ", text);
  return number;
}

void store_option(Dict& values, const tn_option& option, std::string_view text) {
  const Number number = in_context(option.name, [&] { return parse_option(option, text); });
  if (option.type == TN_OPTION_STRING) {
    values.set(option.name, text);
  } else if (option.type == TN_OPTION_FLOAT) {
    values.set(option.name, number.as_float);
  } else {
    values.set(option.name, number.as_int);
  }
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

}  // namespace tenon::core
