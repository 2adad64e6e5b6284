// What the server's flags say.
#pragma once

#include <chrono>
#include <tenon/runtime.hpp>

#include "common/arguments.hpp"
#include "common/flags.hpp"
#include "common/serving/address.hpp"

namespace tenon::serving {

using Clock = std::chrono::steady_clock;

extern const FlagGroup serving_flags;
extern const FlagGroup security_flags;
extern const FlagGroup limit_flags;
extern const FlagGroup runtime_flags;

struct Listening {
  /// Refuses an address that others can reach, unless it is protected or said to be insecure.
  explicit Listening(const Arguments& arguments);

  Address address;
  std::string certificate;  ///< empty without TLS
  std::string key;
  std::string authorization;  ///< what clients must send; empty if nothing
};

struct Limits {
  Limits(const Arguments& arguments, RuntimeRef runtime);

  uint64_t workers;
  uint64_t queue_length;
  uint64_t graphs;
  uint64_t graph_bytes;
  uint64_t message_bytes;
  uint64_t worker_bytes;
  std::chrono::duration<double> time;
  bool is_read_only;
};

/// The flags that make a worker's runtime, with every default that depends on the moment settled.
std::vector<std::string> worker_flags(const Arguments& arguments, const Limits& limits);

}  // namespace tenon::serving
