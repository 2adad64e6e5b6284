// The socket between the server and one of its workers.
#pragma once

#include <csignal>
#include <functional>

#include "common/serving/protocol.hpp"

namespace tenon::serving {

/// The word after the program's name that makes it a worker, whose standard input is the socket.
constexpr const char* worker_word = "--as-worker";
/// Asks a worker to give up an order. Its value is the order's serial, so it may come late.
constexpr int stop_signal = SIGUSR1;

enum class Task : uint32_t {
  load,     ///< the body is a file; answered with a part of a ModelMetadataResponse
  drop,     ///< not answered
  execute,  ///< the body and the answer are those of the client's call
  plan,
  infer,
};

/// It is followed by a label and a body. A worker answers once when it has started, and then each
/// order; with Status::not_found if it has not loaded the graph, or has dropped it.
struct Order {
  Task task;
  int32_t serial;
  uint64_t graph;  ///< never used for another
  uint64_t version;
  uint64_t label_size;
  uint64_t body_size;
};

class Link {
 public:
  struct Broken : std::exception {};

  /// Owns the socket. `wait` is called whenever that times out, and may throw.
  Link(int socket, std::function<void()> wait) : socket_(socket), wait_(std::move(wait)) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  /// Fills in the sizes.
  void send(Order order, std::string_view label, std::string_view body) const;
  Order receive_order() const;
  std::string receive_bytes(uint64_t size) const;

  void send(const Reply& reply) const;
  /// A longer one counts as a broken link.
  Reply receive_reply(uint64_t most_bytes) const;

 private:
  void write(std::string_view head, std::string_view label, std::string_view body) const;
  void read(void* data, size_t size) const;
  void recover() const;

  int socket_;
  std::function<void()> wait_;
};

}  // namespace tenon::serving
