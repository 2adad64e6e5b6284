#include "server.hpp"

#include "common/serving/messages.hpp"
#include "common/serving/secrets.hpp"

namespace tenon::serving {
namespace {

using Clock = std::chrono::system_clock;

constexpr double longest_wait = 1e8;  // seconds; far more would overflow the clock
/// Lets a run's own timeout end it first, as it would on any executor.
constexpr double timeout_margin = 0.1;

Endpoint endpoint_of(const Dict& options) {
  Endpoint endpoint{Address::parse(options.at<std::string>("address"))};
  const auto tls = options.at<std::string>("tls");
  require(tls != "off" || !options.has("ca"), "ca is for TLS, which tls=off turns off");
  endpoint.uses_tls =
      tls == "on" || (tls == "auto" && (options.has("ca") || !endpoint.address.is_loopback()));
  if (options.has("ca")) endpoint.authorities = read_pem(options.at<std::string>("ca"));
  if (options.has("token_file"))
    endpoint.authorization = read_authorization(options.at<std::string>("token_file"));
  return endpoint;
}

}  // namespace

Server::Server(const Dict& options)
    : channel_(endpoint_of(options)), timeout_(options.at<double>("timeout")) {}

Patience Server::patience(const tn_run* run) const {
  const bool has_timeout = run && run->timeout_ms > 0;
  const std::chrono::duration<double> wait(
      std::min(has_timeout ? run->timeout_ms / 1000 + timeout_margin : timeout_, longest_wait));
  Patience patience{Clock::now() + std::chrono::duration_cast<Clock::duration>(wait)};
  if (run && run->poll) patience.poll = [run] { check(run->poll(run->watcher)); };
  return patience;
}

// gRPC would take in the whole of a message before it refused it.
Reply Server::call(const char* method, const google::protobuf::MessageLite& request,
                   const Patience& patience) {
  const uint64_t size = request.ByteSizeLong();
  if (size > message_limit_) {
    Reply survey = channel_.call(method::survey, {}, patience);
    if (!survey.ok()) return survey;
    message_limit_ = parsed<v1::SurveyResponse>(survey.body).max_message_size();
  }
  if (size > message_limit_) {
    return {Status::resource_exhausted,
            cat("the inputs take ", byte_text(size), ", and a message may take ",
                byte_text(message_limit_), " (--max-message-size)")};
  }
  return channel_.call(method, request.SerializeAsString(), patience);
}

void Server::fail_with(const Reply& reply, const Patience& patience) const {
  if (patience.poll) patience.poll();
  const std::string name = "the server at " + channel_.endpoint().address.text();
  if (Clock::now() >= patience.deadline)
    fail(TN_IO, name, " gave no answer within ", timeout_, " s (the option timeout)");
  fail(code_of(reply.status), name, reply.status == Status::unavailable ? " is unavailable" : "",
       ": ", reply.body);
}

}  // namespace tenon::serving
