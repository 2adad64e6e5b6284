// The names and the status codes of calls to tenon-server.
#pragma once

#include <tenon/error.hpp>

namespace tenon::serving {

constexpr const char* default_address = "127.0.0.1:7700";
/// Every server takes a message of this size.
constexpr uint64_t least_message_limit = 64 << 10;

namespace method {
constexpr const char* register_graph = "/tenon.serving.v1.Graphs/Register";
constexpr const char* forget = "/tenon.serving.v1.Graphs/Forget";
constexpr const char* execute = "/tenon.serving.v1.Graphs/Execute";
constexpr const char* plan = "/tenon.serving.v1.Graphs/Plan";
constexpr const char* survey = "/tenon.serving.v1.Graphs/Survey";

constexpr const char* server_live = "/inference.GRPCInferenceService/ServerLive";
constexpr const char* server_ready = "/inference.GRPCInferenceService/ServerReady";
constexpr const char* server_metadata = "/inference.GRPCInferenceService/ServerMetadata";
constexpr const char* model_ready = "/inference.GRPCInferenceService/ModelReady";
constexpr const char* model_metadata = "/inference.GRPCInferenceService/ModelMetadata";
constexpr const char* model_infer = "/inference.GRPCInferenceService/ModelInfer";
}  // namespace method

/// gRPC's numbers.
enum class Status : uint32_t {
  ok = 0,
  cancelled = 1,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  already_exists = 6,
  permission_denied = 7,
  resource_exhausted = 8,
  aborted = 10,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  data_loss = 15,
  unauthenticated = 16,
};

struct Reply {
  Status status = Status::ok;
  std::string body{};  ///< the response's bytes, or the text of the failure

  bool ok() const { return status == Status::ok; }
};

constexpr Status status_of(tn_code code) {
  switch (code) {
    case TN_INVALID: return Status::invalid_argument;
    case TN_UNSUPPORTED: return Status::unimplemented;
    case TN_OUT_OF_MEMORY: return Status::resource_exhausted;
    case TN_IO: return Status::data_loss;
    case TN_CANCELLED: return Status::cancelled;
    case TN_DEVICE: return Status::aborted;
    default: return Status::internal;
  }
}

/// Only a caller's own cancellation is TN_CANCELLED to it; a call that was cut off has failed.
constexpr tn_code code_of(Status status) {
  switch (status) {
    case Status::invalid_argument:
    case Status::not_found:
    case Status::already_exists:
    case Status::permission_denied:
    case Status::unauthenticated: return TN_INVALID;
    case Status::unimplemented: return TN_UNSUPPORTED;
    case Status::resource_exhausted: return TN_OUT_OF_MEMORY;
    case Status::aborted: return TN_DEVICE;
    case Status::internal: return TN_INTERNAL;
    default: return TN_IO;
  }
}

}  // namespace tenon::serving
