// What a worker does for a client: from a request's bytes to its response's.
#pragma once

#include <tenon/session.hpp>

namespace tenon::serving {

/// Unlike a lack of memory, it is not helped by making room.
struct OutputsTooLarge : Error {
  explicit OutputsTooLarge(const std::string& text) : Error(TN_OUT_OF_MEMORY, text) {}
};

struct Run {
  const Session& session;
  uint64_t version;
  uint64_t most_response_bytes;
  std::function<bool()> is_cancelled;

  RuntimeRef runtime() const { return session.model().runtime(); }

  /// Fails if the outputs could not be sent.
  Dict outputs(const Dict& inputs, RunRequest request) const;
};

/// Fails if the name is taken.
void add_input(Dict& inputs, const std::string& name, const Tensor& tensor);

std::string execute(const Run& run, std::string_view request);
std::string plan(const Run& run, std::string_view request);

}  // namespace tenon::serving
