#include "transport.hpp"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <malloc.h>
#include <netdb.h>
#include <unistd.h>

#include <system_error>
#include <unordered_set>

#include "common/serving/grpc_bytes.hpp"
#include "refusal.hpp"

namespace tenon::serving {
namespace {

using namespace std::chrono_literals;

constexpr auto tick = 100ms;
/// After a call's deadline, for a worker to be stopped and the client to be told why.
constexpr auto time_to_explain = 2s;
/// At the end, for clients to hang up by themselves.
constexpr auto time_to_part = 200ms;
/// A text travels in a header, where a byte may take three and clients accept 8 KiB.
constexpr size_t longest_failure = 2000;
constexpr size_t small_reply = 16 << 10;
constexpr uint64_t room_for_connections = 64 << 20;

/// What a tag in the completion queue points to.
using Continuation = std::function<void(bool ok)>;

/// Those that were let in. A job may hold one after its end, and must let go before gRPC is shut.
std::atomic<uint64_t> calls_in_hand;

class GrpcCall final : public Call, public std::enable_shared_from_this<GrpcCall> {
 public:
  ~GrpcCall() override { calls_in_hand -= was_let_in_; }

  const std::string& method() const override { return context.method(); }

  std::string_view authorization() const override {
    const auto found = context.client_metadata().find("authorization");
    if (found == context.client_metadata().end()) return {};
    return {found->second.data(), found->second.size()};
  }

  Clock::time_point deadline() const override { return expiry; }
  bool is_cancelled() const override { return was_cancelled; }

  void let_in(Quota::Share place) override {
    place_ = std::move(place);
    calls_in_hand += !std::exchange(was_let_in_, true);
  }

  void read(Reader reader) override {
    stream.Read(&received_, then([this, reader = std::move(reader)](bool ok) {
      attempt([&] { reader(ok ? std::optional(take_bytes(received_)) : std::nullopt); });
    }));
  }

  void finish(const Reply& reply) override {
    // A client's next call may well arrive before we hear that this reply has left.
    if (!reply.ok() || reply.body.size() <= small_reply) place_.reset();
    void* const tag = then([this](bool) { place_.reset(); });
    if (reply.ok()) return stream.WriteAndFinish(to_buffer(reply.body), {}, grpc::Status::OK, tag);
    const bool is_long = reply.body.size() > longest_failure;
    stream.Finish({static_cast<grpc::StatusCode>(reply.status),
                   reply.body.substr(0, longest_failure) + (is_long ? "..." : "")},
                  tag);
  }

  template <class Step>
  void attempt(Step step) {
    try {
      step();
    } catch (...) {
      finish(current_failure());
    }
  }

  /// The tag of an operation, which keeps the call alive until the loop has taken it.
  void* then(Continuation continuation) {
    return new Continuation(
        [self = shared_from_this(), next = std::move(continuation)](bool ok) { next(ok); });
  }

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  Clock::time_point expiry;
  std::atomic<bool> was_cancelled = false;

 private:
  grpc::ByteBuffer received_;
  Quota::Share place_;
  bool was_let_in_ = false;
};

/// gRPC would say only that it failed. Empty if nothing is in the way.
std::string why_not_bindable(const Address& address) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int code =
          getaddrinfo(address.host.c_str(), cat(address.port).c_str(), &wanted, &found))
    return gai_strerror(code);
  const int probe = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int yes = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  const int failure = bind(probe, found->ai_addr, found->ai_addrlen) == 0 ? 0 : errno;
  close(probe);
  freeaddrinfo(found);
  return failure ? std::generic_category().message(failure) : "";
}

std::shared_ptr<grpc::ServerCredentials> credentials_for(const Listening& listening) {
  if (listening.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({listening.key, listening.certificate});
  return grpc::SslServerCredentials(options);
}

void set_limits(grpc::ServerBuilder& builder, const Limits& limits) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.message_bytes));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(
      (limits.workers + limits.queue_length) * limits.message_bytes + room_for_connections));
  // A message that is compressed could be of any size.
  for (const auto algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP})
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
}

}  // namespace

class Transport::Loop {
 public:
  Loop(const Listening& listening, const Limits& limits, Service& service)
      : address(listening.address), limits_(limits), service_(service) {
    if (const std::string why = why_not_bindable(address); !why.empty())
      fail(TN_IO, "cannot listen on ", address.text(), ": ", why);
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address.text(), credentials_for(listening), &port);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // or two servers share the clients
    builder.RegisterAsyncGenericService(&methods_);
    set_limits(builder, limits);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) {
      fail(TN_IO, "cannot listen on ", address.text(),
           listening.key.empty() ? "" : ": the key must be the certificate's, and not encrypted");
    }
    address.port = port;
  }

  ~Loop() {
    // This waits for every call to be let go of, so events must be taken meanwhile.
    const std::future<void> shutdown = std::async(std::launch::async, [this] {
      server_->Shutdown(std::chrono::system_clock::now() + time_to_part);
    });
    while (shutdown.wait_for(0ms) != std::future_status::ready) take_event(5ms);
    while (take_event(0ms)) continue;
    queue_->Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) delete static_cast<Continuation*>(tag);
  }

  void serve() {
    accept();
    for (auto next_sweep = Clock::now(); !is_stopping_ || calls_in_hand > 0;) {
      take_event(tick);
      if (Clock::now() < next_sweep) continue;
      cut_off_stalled_calls();
      // gRPC refuses a message that is too large only after it has taken in all of it.
      if (std::exchange(has_seen_cancellation_, false)) malloc_trim(0);
      next_sweep = Clock::now() + tick;
    }
  }

  void stop() {
    service_.close();
    is_stopping_ = true;
  }

  Address address;

 private:
  bool take_event(std::chrono::milliseconds wait) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_->AsyncNext(&tag, &ok, std::chrono::system_clock::now() + wait) !=
        grpc::CompletionQueue::GOT_EVENT)
      return false;
    (*std::unique_ptr<Continuation>(static_cast<Continuation*>(tag)))(ok);
    return true;
  }

  void accept() {
    const auto call = std::make_shared<GrpcCall>();
    void* const on_end = call->then([this, &call = *call](bool) { end(call); });
    call->context.AsyncNotifyWhenDone(on_end);
    methods_.RequestCall(&call->context, &call->stream, queue_.get(), queue_.get(),
                         call->then([this, call, on_end](bool ok) {
                           // gRPC never hands back the end of a call that did not begin.
                           if (!ok) return delete static_cast<Continuation*>(on_end);
                           begin(call);
                           accept();
                         }));
  }

  void begin(const std::shared_ptr<GrpcCall>& call) {
    if (call->was_cancelled) return;  // its end may come first
    call->expiry = Clock::now() + std::chrono::duration_cast<Clock::duration>(limits_.time);
    calls_.insert(call.get());
    call->attempt([&] { service_.begin(call); });
  }

  void end(GrpcCall& call) {
    calls_.erase(&call);
    call.was_cancelled = call.context.IsCancelled();
    if (!call.was_cancelled) return;
    has_seen_cancellation_ = true;
    service_.notice_cancellation();
  }

  /// Those whose client neither sends its request nor takes the reply.
  void cut_off_stalled_calls() {
    const Clock::time_point now = Clock::now();
    for (GrpcCall* call : calls_) {
      if (now > call->expiry + time_to_explain) call->context.TryCancel();
    }
  }

  const Limits& limits_;
  Service& service_;
  std::atomic<bool> is_stopping_ = false;
  bool has_seen_cancellation_ = false;
  grpc::AsyncGenericService methods_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unordered_set<GrpcCall*> calls_;  ///< begun, and not yet ended
};

Transport::Transport(const Listening& listening, const Limits& limits, Service& service)
    : loop_(std::make_unique<Loop>(listening, limits, service)) {}

Transport::~Transport() = default;

const Address& Transport::address() const { return loop_->address; }

void Transport::serve() { loop_->serve(); }

void Transport::stop() { loop_->stop(); }

}  // namespace tenon::serving
