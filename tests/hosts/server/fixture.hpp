// A server, a client of it, and small graphs to send.
#pragma once

#include <gmock/gmock.h>

#include <future>
#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>

#include "common/serving/messages.hpp"
#include "common/serving/upload.hpp"
#include "server_process.hpp"
#include "support/failure.hpp"
#include "support/scratch_dir.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

using namespace serving;
using Words = std::vector<std::string>;
using Floats = std::vector<float>;

inline testing::AssertionResult is_ok(const Reply& reply) {
  return reply.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << reply.body;
}

inline testing::AssertionResult is_refusal(const Reply& reply, Status status, const char* text) {
  if (reply.status == status && reply.body.find(text) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "status " << static_cast<int>(reply.status) << ": " << (reply.ok() ? "" : reply.body);
}

/// Long enough for any machine.
inline Patience patiently() { return {std::chrono::system_clock::now() + std::chrono::minutes(5)}; }

template <class Condition>
void wait_until(Condition holds) {
  while (!holds()) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

class Serving : public testing::Test {
 protected:
  Serving() { runtime.set_option("threads", "1"); }

  /// With one worker of one thread, unless the flags say otherwise.
  void launch(Words flags) {
    flags.insert(flags.begin(), {"--threads=1", "--workers=1"});
    server.emplace(flags, dir / "log");
  }
  void start(const Words& flags = {}) {
    launch(flags);
    if (server->address().empty()) throw std::runtime_error(read_file(dir / "log"));
    client.emplace(endpoint());
  }
  Endpoint endpoint() const { return {Address::parse(server->address())}; }
  Session remote(const Graph& model, const std::string& options = {}) const {
    return Session(model, {.executor = server->executor_spec() + options});
  }

  Tensor floats(const Floats& values) const {
    return Tensor::from(runtime, {std::ssize(values)}, values);
  }
  /// y = what `make` does with x, a float32[n].
  template <class Make>
  Graph graph_of(Make make, const Words& dim_names = {"n"}) const {
    Trace trace(runtime);
    trace.output("y", make(trace.input("x", floats({0}), dim_names)), dim_names);
    return trace.finish();
  }
  /// y = x w, with a spare weight that makes its file larger.
  Graph times(float factor, int64_t spare_bytes = 0) const {
    const Tensor weight = Tensor::variable("w", floats({factor}));
    Graph graph = graph_of([&](const Tensor& x) { return x * weight; });
    if (spare_bytes)
      graph.add_constant("spare", Tensor::filled(runtime, DType::uint8, {spare_bytes}, 7));
    return graph;
  }
  /// A flag that serves times(factor).
  std::string model_flag(const std::string& name, float factor) const {
    save_model(times(factor), dir / (name + ".tnn"));
    return cat("--model=", name, '=', dir / name, ".tnn");
  }

  static Reply send(Channel& channel, const std::string& name, std::span<const std::byte> file,
                    bool replace = false) {
    v1::RegisterRequest request;
    request.set_name(name);
    request.set_replace(replace);
    return upload(channel, request, file, patiently());
  }
  Reply add(const std::string& name, const Graph& graph, bool replace = false) {
    return send(*client, name, save_model_bytes(graph, "tnn"), replace);
  }
  Reply forget(const std::string& name) {
    v1::ForgetRequest request;
    request.set_name(name);
    return call(method::forget, request);
  }

  v1::ExecuteRequest request_for(const std::string& name, const Floats& x = {1}) const {
    v1::ExecuteRequest request;
    request.set_name(name);
    put("x", floats(x), *request.add_inputs());
    return request;
  }
  Reply call(const char* method, const google::protobuf::MessageLite& request,
             const Patience& patience = patiently()) {
    return client->call(method, request.SerializeAsString(), patience);
  }
  Reply execute(const std::string& name, const Floats& x = {1}) {
    return call(method::execute, request_for(name, x));
  }
  /// From another client.
  std::future<Reply> execute_aside(const std::string& name,
                                   const Patience& patience = patiently()) const {
    return std::async(std::launch::async, [=, this, to = endpoint()] {
      return Channel(to).call(method::execute, request_for(name).SerializeAsString(), patience);
    });
  }
  Floats first_output(const Reply& reply) const {
    if (!reply.ok()) throw std::runtime_error(reply.body);
    return tensor_of(runtime, parsed<v1::ExecuteResponse>(reply.body).outputs(0)).values<float>();
  }

  v1::SurveyResponse survey() {
    const Reply reply = call(method::survey, v1::SurveyRequest());
    if (!reply.ok()) throw std::runtime_error(reply.body);
    return parsed<v1::SurveyResponse>(reply.body);
  }
  /// A worker that is paused holds its request for as long as a test likes.
  void signal_worker(int signal) const { ASSERT_EQ(kill(server->workers().at(0), signal), 0); }

  ScratchDir dir;
  Runtime runtime = make_runtime();
  std::optional<ServerProcess> server;
  std::optional<Channel> client;
};

}  // namespace tenon::test
