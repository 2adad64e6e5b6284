#include "channel.hpp"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "grpc_bytes.hpp"

namespace tenon::serving {
namespace {

std::shared_ptr<grpc::Channel> connect(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // A connection that is shared would bring along its pause after a failure.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, endpoint.address.is_loopback() ? 0 : 1);
  return grpc::CreateCustomChannel("dns:///" + endpoint.address.text(),
                                   endpoint.uses_tls
                                       ? grpc::SslCredentials({endpoint.authorities, "", ""})
                                       : grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace

struct Channel::Connection {
  explicit Connection(const Endpoint& endpoint) : channel(connect(endpoint)), stub(channel) {}
  ~Connection() {
    queue.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) continue;
  }

  /// Waits for the attempt to end, or for the deadline.
  bool fails_to_open(const Patience& patience) const {
    for (;;) {
      const grpc_connectivity_state state = channel->GetState(true);
      const auto now = std::chrono::system_clock::now();
      if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) return true;
      if (state == GRPC_CHANNEL_READY || now >= patience.deadline) return false;
      if (patience.poll) patience.poll();
      channel->WaitForStateChange(state, now + poll_interval);
    }
  }

  std::shared_ptr<grpc::Channel> channel;
  grpc::CompletionQueue queue;
  grpc::GenericStub stub;
  bool has_failed = false;
};

/// One operation is pending at a time, so the queue's tags say nothing.
class Channel::Call {
 public:
  Call(Channel& channel, const Patience& patience)
      : connection(channel.connection(patience)), patience_(patience) {
    context.set_deadline(patience.deadline);
    if (!channel.endpoint_.authorization.empty())
      context.AddMetadata("authorization", channel.endpoint_.authorization);
  }

  /// Whether the pending operation succeeded.
  bool await() {
    void* tag = nullptr;
    bool ok = false;
    do {
      poll();
    } while (
        connection.queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + poll_interval) ==
        grpc::CompletionQueue::TIMEOUT);
    return ok;
  }

  /// Once the status has come.
  Reply reply() {
    if (interruption_) std::rethrow_exception(interruption_);
    if (status.ok()) return {Status::ok, take_bytes(response)};
    connection.has_failed = status.error_code() == grpc::UNAVAILABLE;
    return {static_cast<Status>(status.error_code()), status.error_message()};
  }

  Connection& connection;
  grpc::ClientContext context;
  grpc::ByteBuffer response;
  grpc::Status status;

 private:
  void poll() {
    if (interruption_ || !patience_.poll) return;
    try {
      patience_.poll();
    } catch (...) {
      interruption_ = std::current_exception();
      context.TryCancel();
    }
  }

  const Patience& patience_;
  std::exception_ptr interruption_;
};

Channel::Channel(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

Channel::~Channel() = default;

Channel::Connection& Channel::connection(const Patience& patience) {
  if (connection_ && !connection_->has_failed) return *connection_;
  connection_ = std::make_unique<Connection>(endpoint_);
  // When threads connect at once, gRPC 1.51 now and then fails a sound attempt with an errno that
  // is not connect()'s. Nothing has been sent yet, so a second is safe.
  if (connection_->fails_to_open(patience)) connection_ = std::make_unique<Connection>(endpoint_);
  return *connection_;
}

Reply Channel::call(const char* method, const std::string& request, const Patience& patience) {
  Call call(*this, patience);
  const auto exchange = call.connection.stub.PrepareUnaryCall(
      &call.context, method, to_buffer(request), &call.connection.queue);
  exchange->StartCall();
  exchange->Finish(&call.response, &call.status, &call);
  call.await();
  return call.reply();
}

Reply Channel::stream(const char* method, const std::function<std::optional<std::string>()>& next,
                      const Patience& patience) {
  Call call(*this, patience);
  const auto exchange =
      call.connection.stub.PrepareCall(&call.context, method, &call.connection.queue);
  exchange->StartCall(&call);
  bool is_open = call.await();
  for (std::optional<std::string> message; is_open && (message = next());) {
    exchange->Write(to_buffer(*message), &call);
    is_open = call.await();
  }
  if (is_open) {
    exchange->WritesDone(&call);
    call.await();
  }
  exchange->Read(&call.response, &call);
  call.await();
  exchange->Finish(&call.status, &call);
  call.await();
  return call.reply();
}

}  // namespace tenon::serving
