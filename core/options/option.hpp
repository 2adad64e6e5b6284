// One option: its declaration, and reading its value from text.
#pragma once

#include <optional>
#include <tenon/dict.hpp>

namespace tenon::core {

/// A copy of a declaration that owns its text.
class DeclaredOption {
 public:
  DeclaredOption(const tn_option& option, std::string name);
  DeclaredOption(const DeclaredOption&) = delete;
  DeclaredOption& operator=(const DeclaredOption&) = delete;

  const tn_option& get() const { return option_; }

 private:
  std::string name_;
  std::optional<std::string> default_, description_, choices_, alias_;
  tn_option option_;
};

struct Number {
  int64_t as_int = 0;
  double as_float = 0;
};

/// Checks `text` against the declaration. The failure says what was expected, but not of whom.
Number parse_option(const tn_option& option, std::string_view text);

/// Parses `text`, and sets it, typed, under the option's name.
void store_option(Dict& values, const tn_option& option, std::string_view text);

/// The parts of `text` between separators, but for empty ones.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace tenon::core
