// Failures are exceptions in C++ and tn_error at the boundary: check() and guard() translate.
#pragma once

#include <tenon/c/error.h>

#include <memory>
#include <new>
#include <stdexcept>
#include <tenon/text.hpp>

namespace tenon {

class Error : public std::runtime_error {
 public:
  Error(tn_code code, const std::string& message) : std::runtime_error(message), code_(code) {}
  tn_code code() const noexcept { return code_; }

 private:
  tn_code code_;
};

template <class... Parts>
[[noreturn, gnu::cold]] void fail(tn_code code, const Parts&... parts) {
  throw Error(code, cat(parts...));
}

/// The parts are evaluated even when it holds, so keep costly ones behind an `if`.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) fail(TN_INVALID, parts...);
}

/// Throws the error, if there is one, and releases it.
inline void check(tn_error* error) {
  if (!error) [[likely]] {
    return;
  }
  const std::unique_ptr<tn_error, void (*)(tn_error*)> owned(error, tn_error_release);
  throw Error(tn_error_code(error), tn_error_message(error));
}

/// The exception in flight, as an error.
inline tn_error* current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return tn_error_create(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return tn_error_create(TN_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return tn_error_create(TN_INTERNAL, error.what());
  } catch (...) {
    return tn_error_create(TN_INTERNAL, "an unknown exception");
  }
}

/// Runs the body of a C callback.
template <class Body>
tn_error* guard(Body&& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

/// Runs `body`, and puts "context: " before the message of an Error that it throws.
template <class Body>
decltype(auto) in_context(std::string_view context, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (context.empty()) throw;
    fail(error.code(), context, ": ", error.what());
  }
}

}  // namespace tenon
