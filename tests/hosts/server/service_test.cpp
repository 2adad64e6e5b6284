// The server's two services, and the executor remote.
#include <tenon_inference.pb.h>

#include <deque>
#include <tenon/data.hpp>

#include "fixture.hpp"
#include "plugins/executors/contract/contract.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(Serving, AGraphIsRegisteredRunReplacedAndForgotten) {
  start();
  EXPECT_TRUE(is_refusal(execute("m"), Status::not_found, "no graph \"m\""));
  ASSERT_TRUE(is_ok(add("m", times(2))));
  EXPECT_THAT(first_output(execute("m", {1, 2})), ElementsAre(2, 4));
  EXPECT_TRUE(is_refusal(add("m", times(3)), Status::already_exists, "\"m\""));

  EXPECT_EQ(parsed<v1::GraphInfo>(add("m", times(3), true).body).version(), 2U);
  EXPECT_THAT(first_output(execute("m", {1, 2, 3})), ElementsAre(3, 6, 9));
  EXPECT_EQ(survey().graphs(0).name(), "m");

  EXPECT_TRUE(is_ok(forget("m")));
  EXPECT_TRUE(is_refusal(execute("m"), Status::not_found, "no graph"));
  EXPECT_TRUE(is_refusal(forget("m"), Status::not_found, "no graph"));
}

TEST_F(Serving, AWeightIsOverriddenForOneRun) {
  start({model_flag("m", 2)});
  v1::ExecuteRequest request = request_for("m");
  put("w", floats({5}), *request.add_inputs());
  EXPECT_THAT(first_output(call(method::execute, request)), ElementsAre(5));
  EXPECT_THAT(first_output(execute("m")), ElementsAre(2));
}

TEST_F(Serving, AGraphLargerThanAMessageIsStreamedAndMayBeOnnx) {
  start({"--max-message-size=64K"});
  EXPECT_TRUE(is_ok(add("large", times(2, 3 << 20))));
  EXPECT_THAT(first_output(execute("large")), ElementsAre(2));
  EXPECT_TRUE(is_ok(send(*client, "onnx", save_model_bytes(times(3), "onnx"))));
  EXPECT_THAT(first_output(execute("onnx")), ElementsAre(3));
}

TEST_F(Serving, AFileThatIsNotWholeReplacesNothing) {
  start({model_flag("m", 2)});
  const std::vector<std::byte> file = save_model_bytes(times(3), "tnn");
  EXPECT_TRUE(is_refusal(send(*client, "m", std::span(file).first(file.size() / 2), true),
                         Status::invalid_argument, "m: "));

  const auto announcing = [&](uint64_t size) {
    v1::RegisterRequest request;
    request.set_name("m");
    request.set_replace(true);
    request.set_size(size);
    request.set_part(file.data(), file.size());
    return call(method::register_graph, request);
  };
  EXPECT_TRUE(is_refusal(announcing(file.size() + 1), Status::invalid_argument, "ends after"));
  EXPECT_TRUE(is_refusal(announcing(file.size() - 1), Status::invalid_argument, "longer than"));
  EXPECT_TRUE(is_refusal(announcing(UINT64_MAX), Status::resource_exhausted, "no room"));
  EXPECT_TRUE(is_refusal(send(*client, "a\nb", file), Status::invalid_argument, "name"));
  EXPECT_THAT(first_output(execute("m")), ElementsAre(2));
}

TEST_F(Serving, AWrongRequestIsRefusedWithTheCause) {
  start({model_flag("m", 2)});
  const auto refuses = [&](const char* text, auto spoil) {
    v1::ExecuteRequest request = request_for("m");
    spoil(request, *request.mutable_inputs(0));
    return is_refusal(call(method::execute, request), Status::invalid_argument, text);
  };
  EXPECT_TRUE(refuses("4 bytes", [](auto&, auto& x) { x.set_shape(0, int64_t{1} << 62); }));
  EXPECT_TRUE(refuses("negative", [](auto&, auto& x) { x.set_shape(0, -1); }));
  EXPECT_TRUE(refuses("0 bytes", [](auto&, auto& x) { x.clear_data(); }));
  EXPECT_TRUE(refuses("none of", [](auto&, auto& x) { x.set_dtype("float"); }));
  EXPECT_TRUE(refuses("takes float32", [](auto&, auto& x) { x.set_dtype("int32"); }));
  EXPECT_TRUE(refuses("0 or 1", [](auto&, auto& x) {
    x.set_dtype("bool");
    x.set_data("\2");
  }));
  EXPECT_TRUE(refuses("twice", [](auto& request, auto x) { *request.add_inputs() = x; }));
  EXPECT_TRUE(refuses("...", [](auto&, auto& x) { x.set_name(std::string(100'000, '\xe9')); }));
  EXPECT_TRUE(refuses("profile", [](auto& request, auto&) {
    put(Dict::of("profile", "trace.json"), *request.mutable_settings());
  }));
  EXPECT_TRUE(is_refusal(client->call(method::execute, "\x0a\x7f", patiently()),
                         Status::invalid_argument, "not a protocol buffer"));
  EXPECT_TRUE(is_refusal(client->call("/tenon.serving.v1.Graphs/Train", "", patiently()),
                         Status::unimplemented, "no method"));
}

TEST_F(Serving, ManyClientsGetRightAnswersWhileTheGraphIsReplacedAndMemoryStaysFlat) {
  constexpr int clients = 32, calls = 12;
  constexpr int64_t file_bytes = 1 << 20;
  start({"--workers=2"});
  const std::array files{save_model_bytes(times(2, file_bytes), "tnn"),
                         save_model_bytes(times(3, file_bytes), "tnn")};
  ASSERT_TRUE(is_ok(send(*client, "m", files[1])));

  uint64_t version = 1;
  const auto use = [&](Channel& channel, float number) {
    const Floats x(8 << 10, number);
    const std::string request = request_for("m", x).SerializeAsString();
    for (int index = 0; index < calls; ++index) {
      const Reply reply = channel.call(method::execute, request, patiently());
      const Floats y = first_output(reply);
      const auto factor =
          static_cast<float>(2 + parsed<v1::ExecuteResponse>(reply.body).version() % 2);
      ASSERT_TRUE(y == Floats(x.size(), number * factor));
    }
  };
  std::deque<Channel> channels;
  for (int index = 0; index < clients; ++index) channels.emplace_back(endpoint());
  const auto round = [&] {
    std::vector<std::future<void>> users;
    users.reserve(clients);
    for (Channel& channel : channels)
      users.push_back(std::async(std::launch::async, use, std::ref(channel), users.size() + 1));
    for (int index = 0; index < calls; ++index)
      EXPECT_TRUE(is_ok(send(*client, "m", files[++version % 2], true)));
    for (std::future<void>& user : users) user.get();
  };

  for (int index = 0; index < 2; ++index) round();
  [[maybe_unused]] const int64_t warm = server->resident_bytes();
  for (int index = 0; index < 6; ++index) round();
  EXPECT_EQ(survey().worker_restarts(), 0U);
#ifndef __SANITIZE_ADDRESS__  // which keeps what is freed
  // Since then 72 MiB of graphs have passed through, and as much again of inputs.
  EXPECT_LT(server->resident_bytes() - warm, 24 << 20);
#endif
}

class Inference : public Serving {
 protected:
  /// y = x + x and z = x, for any x[n] of the type.
  Graph doubling(DType dtype) const {
    Trace trace(runtime);
    const Tensor x = trace.input("x", Tensor::placeholder(runtime, dtype, {1}), {"n"});
    trace.output("y", x + x, {"n"});
    trace.output("z", x, {"n"});
    return trace.finish();
  }
  static inference::ModelInferRequest asking(const char* datatype, int64_t count) {
    inference::ModelInferRequest request;
    request.set_model_name("m");
    inference::InferTensor& x = *request.add_inputs();
    x.set_name("x");
    x.set_datatype(datatype);
    x.add_shape(count);
    return request;
  }
  inference::ModelInferResponse infer(const inference::ModelInferRequest& request) {
    const Reply reply = call(method::model_infer, request);
    if (!reply.ok()) throw std::runtime_error(reply.body);
    return parsed<inference::ModelInferResponse>(reply.body);
  }
  /// Requests about a model begin alike.
  Reply about(const char* method, const char* name, const char* version = "") {
    inference::ModelInferRequest request;
    request.set_model_name(name);
    request.set_model_version(version);
    return call(method, request);
  }
  static bool is_well(const Reply& reply) {
    return parsed<inference::Health>(reply.body).is_well();
  }
};

TEST_F(Inference, HealthAndMetadataDescribeTheServerAndItsModels) {
  start({model_flag("m", 2)});
  EXPECT_TRUE(is_well(about(method::server_live, "")));
  EXPECT_TRUE(is_well(about(method::server_ready, "")));
  EXPECT_TRUE(is_well(about(method::model_ready, "m", "1")));
  EXPECT_FALSE(is_well(about(method::model_ready, "m", "2")));
  EXPECT_FALSE(is_well(about(method::model_ready, "other")));
  EXPECT_EQ(
      parsed<inference::ServerMetadataResponse>(about(method::server_metadata, "").body).version(),
      tn_version());

  const auto model =
      parsed<inference::ModelMetadataResponse>(about(method::model_metadata, "m").body);
  EXPECT_THAT(model.versions(), ElementsAre("1"));
  ASSERT_EQ(model.inputs_size(), 1);
  EXPECT_EQ(model.inputs(0).datatype(), "FP32");
  EXPECT_THAT(model.inputs(0).shape(), ElementsAre(-1));
  EXPECT_EQ(model.outputs(0).name(), "y");
  EXPECT_TRUE(is_refusal(about(method::model_metadata, "other"), Status::not_found, "other"));
}

TEST_F(Inference, ContentsAreRawOrTypedAndOutputsMayBeChosen) {
  start();
  ASSERT_TRUE(is_ok(add("m", doubling(DType::uint8))));
  auto raw = asking("UINT8", 2);
  raw.set_id("seven");
  raw.add_raw_input_contents("\1\3");
  const auto response = infer(raw);
  EXPECT_EQ(response.id(), "seven");
  EXPECT_EQ(response.outputs(0).datatype(), "UINT8");
  EXPECT_THAT(response.raw_output_contents(), ElementsAre("\2\6", "\1\3"));

  auto typed = asking("UINT8", 1);
  typed.mutable_inputs(0)->mutable_contents()->add_uints(4);
  typed.add_outputs()->set_name("z");
  EXPECT_THAT(infer(typed).raw_output_contents(), ElementsAre("\4"));

  typed.mutable_inputs(0)->mutable_contents()->set_uints(0, 256);
  EXPECT_TRUE(is_refusal(call(method::model_infer, typed), Status::invalid_argument, "range"));
  EXPECT_TRUE(is_refusal(call(method::model_infer, asking("UINT8", 3)), Status::invalid_argument,
                         "do not fill"));
  EXPECT_TRUE(
      is_refusal(call(method::model_infer, asking("BYTES", 1)), Status::invalid_argument, "BYTES"));
  raw.add_outputs()->add_parameters()->set_key("classification");
  EXPECT_TRUE(is_refusal(call(method::model_infer, raw), Status::unimplemented, "classification"));
}

std::string spec_of_a_shared_server() {
  static const ServerProcess server({});
  return server.executor_spec();
}

INSTANTIATE_TEST_SUITE_P(Remote, ExecutorContract,
                         testing::Values(ExecutorUnderTest{spec_of_a_shared_server,
                                                           ExecutorType::remote}));

class Remote : public Serving {
 protected:
  Floats run(const Session& session, const Floats& x = {1}) const {
    return session.run(Dict::of("x", floats(x))).at<Tensor>("y").values<float>();
  }
  /// The launcher's exit status; what it wrote is in the file "out".
  int tenon(const std::string& words, const char* environment = "") const {
    const std::string line = cat("cd '", dir.path(), "' && ", environment, " '" TENON_LAUNCHER "' ",
                                 words, " --threads 1 >out 2>&1");
    const int status = std::system(line.c_str());
    return WEXITSTATUS(status);
  }
};

TEST_F(Remote, AGraphIsSentOnceAndForgottenWithItsSession) {
  start();
  {
    const Session session = remote(times(2));
    EXPECT_THAT(run(session), ElementsAre(2));
    EXPECT_THAT(run(session, {1, 2}), ElementsAre(2, 4));
    EXPECT_EQ(survey().temporary_graphs(), 1U);
    EXPECT_EQ(survey().graphs_size(), 0);
  }
  EXPECT_EQ(survey().temporary_graphs(), 0U);
}

TEST_F(Remote, AnAssignmentReachesTheServer) {
  start();
  const Graph model = times(2);
  const Session session = remote(model);
  EXPECT_THAT(run(session), ElementsAre(2));
  model.value(model.find("w")).tensor().assign(floats({7}));
  EXPECT_THAT(run(session), ElementsAre(7));
}

TEST_F(Remote, AGraphGoesOnItsWayWhenARunStopsWaitingForIt) {
  start({model_flag("m", 1)});
  signal_worker(SIGSTOP);
  auto ahead = execute_aside("m");
  wait_until([&] { return survey().running() == 1; });
  const Graph changing = times(3);
  const Session steady = remote(times(2)), changed = remote(changing);
  uint64_t queued = 0;
  const RunRequest impatient{.is_cancelled = [&] { return survey().waiting() == queued; }};
  for (const Session* session : {&steady, &changed}) {
    ++queued;
    EXPECT_TRUE(
        fails([&] { session->run(Dict::of("x", floats({1})), impatient); }, TN_CANCELLED, {}));
  }
  signal_worker(SIGCONT);
  wait_until([&] { return survey().temporary_graphs() == 2; });
  EXPECT_THAT(run(steady), ElementsAre(2));
  EXPECT_EQ(survey().temporary_graphs(), 2U);

  changing.value(changing.find("w")).tensor().assign(floats({7}));
  EXPECT_THAT(run(changed), ElementsAre(7));
}

TEST_F(Remote, InputsThatAreTooLargeAreNotSentUntilTheServerTakesThem) {
  start({"--max-message-size=128K"});
  const std::string address = server->address();
  const Session session = remote(times(2));
  EXPECT_EQ(run(session, Floats(20'000, 1)), Floats(20'000, 2));
  EXPECT_TRUE(fails([&] { run(session, Floats(40'000)); }, TN_OUT_OF_MEMORY,
                    {address, "the inputs take", "--max-message-size"}));
  start({"--listen=" + address});
  EXPECT_EQ(run(session, Floats(40'000, 1)), Floats(40'000, 2));
}

TEST_F(Remote, SessionsTakeTurnsAtAServerThatIsShortOfRoom) {
  start({"--max-graphs=1"});
  const Session twice = remote(times(2)), thrice = remote(times(3));
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_THAT(run(twice), ElementsAre(2));
    EXPECT_THAT(run(thrice), ElementsAre(3));
  }
  ASSERT_TRUE(is_ok(add("lasting", times(4))));
  EXPECT_TRUE(fails([&] { run(twice); }, TN_OUT_OF_MEMORY, {server->address(), "--max-graphs"}));
}

TEST_F(Remote, AfterARestartTheGraphIsRegisteredAgain) {
  start();
  const std::string address = server->address();
  const Session noticing = remote(times(2)), unaware = remote(times(3));
  EXPECT_THAT(run(noticing), ElementsAre(2));
  EXPECT_THAT(run(unaware), ElementsAre(3));

  server->end(SIGKILL);
  EXPECT_TRUE(fails([&] { run(noticing); }, TN_IO, {address, "unavailable"}));
  start({"--listen=" + address});
  EXPECT_THAT(run(noticing), ElementsAre(2));
  EXPECT_THAT(run(unaware), ElementsAre(3));
}

TEST_F(Remote, AServerThatDiesOrFallsSilentIsAnError) {
  start();
  const Session session = remote(times(2));
  EXPECT_THAT(run(session), ElementsAre(2));
  kill(server->pid(), SIGSTOP);
  EXPECT_TRUE(fails([&] { run(remote(times(2), ",timeout=0.05")); }, TN_IO, {"within 0.05 s"}));
  kill(server->pid(), SIGCONT);

  signal_worker(SIGSTOP);
  auto running = std::async(std::launch::async, [&] { run(session); });
  wait_until([&] { return survey().running() == 1; });
  server->end(SIGKILL);
  EXPECT_TRUE(fails([&] { running.get(); }, TN_IO, {"unavailable"}));
}

TEST_F(Remote, TheLauncherRunsAndEvaluatesToTheBitAndRefusesToTrain) {
  start();
  Floats pixels(6 * 12 * 12);
  for (size_t index = 0; index < pixels.size(); ++index) pixels[index] = std::sin(1.0F * index);
  const Tensor x = Tensor::from(runtime, {6, 1, 12, 12}, pixels);
  write_tensors(runtime, dir / "x.npy", Dict::of("x", x));
  write_tensors(runtime, dir / "labels.npy",
                Dict::of("labels", Tensor::from<int64_t>(runtime, {6}, {0, 1, 2, 0, 1, 2})));
  const std::string data = " --data x.npy --labels labels.npy --batch-size 4";
  const std::string there = " --executor " + server->executor_spec();
  ASSERT_EQ(tenon("train zoo:cnn --steps 2 --save m.onnx" + data), 0) << read_file(dir / "out");

  EXPECT_EQ(tenon("run m.onnx --input x.npy --output here.npy"), 0);
  EXPECT_EQ(tenon("run m.onnx --input x.npy --output there.npy --metrics m --profile p" + there),
            0);
  EXPECT_EQ(read_file(dir / "there.npy"), read_file(dir / "here.npy"));
  EXPECT_THAT(read_file(dir / "p"), HasSubstr("conv"));

  EXPECT_EQ(tenon("evaluate m.onnx --json" + data), 0);
  const std::string figures = read_file(dir / "out");
  EXPECT_EQ(tenon("evaluate m.onnx --json" + data + there), 0);
  EXPECT_EQ(read_file(dir / "out"), figures);

  EXPECT_EQ(tenon("train m.onnx" + data + there), 4);
  EXPECT_THAT(read_file(dir / "out"), HasSubstr("does not train"));

  EXPECT_EQ(tenon("run m.onnx --input x.npy", "LD_DEBUG=files"), 0);
  EXPECT_THAT(read_file(dir / "out"), HasSubstr("libtenon"));
  EXPECT_THAT(read_file(dir / "out"), Not(HasSubstr("libgrpc")));
}

}  // namespace
}  // namespace tenon::test
