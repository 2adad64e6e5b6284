// What the user asked for, once the command line and the --config file have been read.
#pragma once

#include <tenon/c/options.h>

#include <stdexcept>
#include <tenon/error.hpp>
#include <vector>

namespace tenon {

/// A wrong command line: exit status 2.
struct UsageError : std::runtime_error {
  template <class... Parts>
  explicit UsageError(const Parts&... parts) : std::runtime_error(cat(parts...)) {}
};

/// Runs a check of what the user typed, so that a refusal counts as a wrong command line.
template <class Check>
decltype(auto) as_usage(Check&& check) {
  try {
    return check();
  } catch (const Error& error) {
    if (error.code() != TN_INVALID && error.code() != TN_UNSUPPORTED) throw;
    throw UsageError(error.what());
  }
}

struct Argument {
  std::string flag;  ///< without its dashes
  std::string value;
  tn_origin origin;
};

struct Arguments {
  std::string model;
  std::string destination;  ///< the operand OUT
  /// Those of the config file come first.
  std::vector<Argument> flags;

  bool has(std::string_view flag) const;
  /// The last value; empty if there is none.
  std::string text(std::string_view flag) const;
  /// Of a flag that repeats: the command line's values, or else the config file's.
  std::vector<std::string> all(std::string_view flag) const;
  /// A whole number from 1.
  int64_t count(std::string_view flag, int64_t fallback) const;

  /// Fails if the flag is missing; `user` is what needs it.
  void need(std::string_view flag, std::string_view user) const;
};

}  // namespace tenon
