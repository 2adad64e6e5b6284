// Failures on their way to a client.
#pragma once

#include "common/serving/protocol.hpp"

namespace tenon::serving {

/// For a status that no tn_code stands for.
class Refusal : public Error {
 public:
  template <class... Parts>
  explicit Refusal(Status status, const Parts&... parts)
      : Error(code_of(status), cat(parts...)), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

/// The exception in flight, as a reply.
inline Reply current_failure() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return {refusal.status(), refusal.what()};
  } catch (const Error& error) {
    return {status_of(error.code()), error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::resource_exhausted, "out of memory"};
  } catch (const std::exception& error) {
    return {Status::internal, error.what()};
  }
}

}  // namespace tenon::serving
