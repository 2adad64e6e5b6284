// The remote executor sends a graph to tenon-server once, and then only inputs.
#include <tenon/plugin/executor.hpp>

#include "common/execution/stopwatch.hpp"
#include "common/serving/messages.hpp"
#include "lodged_graph.hpp"

namespace tenon::serving {
namespace {

void refuse_training(const Graph& graph) {
  bool trains = graph.info().update_count > 0;
  for (NodeId id = 0; id < graph.node_count(); ++id)
    trains |= graph.node(id).is(TN_OBSERVE_OP, TN_CORE_DOMAIN);
  if (trains) {
    fail(TN_UNSUPPORTED,
         "the executor remote runs and evaluates models, but does not train them, since a server "
         "keeps no state; train with the executor graph or eager");
  }
}

void add_timings(const Dict& lists, const Stopwatch& stopwatch) {
  const auto texts = [&](const char* key) { return lists.at<std::vector<std::string>>(key); };
  const auto numbers = [&](const char* key) { return lists.at<std::vector<double>>(key); };
  const auto nodes = texts("nodes"), kernels = texts("kernels"), shapes = texts("shapes");
  const auto starts = numbers("start_us"), durations = numbers("duration_us");
  const auto flops = numbers("flops"), bytes = numbers("bytes");
  for (size_t row = 0; row < nodes.size(); ++row) {
    stopwatch.add(tn_timing{sizeof(tn_timing), nodes[row].c_str(), kernels.at(row).c_str(),
                            shapes.at(row).c_str(), starts.at(row), durations.at(row),
                            flops.at(row), bytes.at(row)});
  }
}

class RemoteProgram final : public Program {
 public:
  RemoteProgram(Server& server, std::optional<Profile>& profile, const Graph& graph,
                const Dict& settings)
      : server_(server), profile_(profile), lodged_(server, graph) {
    // The defaults are spelled out, or the server's options and the model's settings would count.
    put(Dict::of("outputs", "final", "execution", "automatic", "stop_at", "none").merge(settings),
        *blank_.mutable_settings());
  }

  void run(const tn_run& run) override {
    const Stopwatch stopwatch(profile_, run);
    const Patience patience = server_.patience(&run);
    const auto response = parsed<v1::ExecuteResponse>(
        lodged_.call(method::execute, request_for(run.inputs, stopwatch.is_on()), patience));

    const Graph& graph = lodged_.graph();
    if (response.outputs_size() != std::ssize(graph.outputs()))
      fail(TN_IO, "the server sent ", response.outputs_size(), " of ", graph.outputs().size(),
           " outputs");
    for (int index = 0; index < response.outputs_size(); ++index)
      run.outputs[index] = tensor_of(graph.runtime(), response.outputs(index)).hand_over();
    if (stopwatch.is_on()) add_timings(dict_of(response.timings()), stopwatch);
  }

  Dict plan(tn_tensor* const* inputs) override {
    auto response = parsed<v1::PlanResponse>(
        lodged_.call(method::plan, request_for(inputs, false), server_.patience(nullptr)));
    // That is the least for the server's budget, and must not be held against ours.
    for (v1::Entry& entry : *response.mutable_report()) {
      if (entry.key() == "minimum_bytes") entry.set_key("server_minimum_bytes");
    }
    return dict_of(response.report());
  }

 private:
  v1::ExecuteRequest request_for(tn_tensor* const* inputs, bool is_timed) const {
    const Graph& graph = lodged_.graph();
    v1::ExecuteRequest request = blank_;
    request.set_gather_timings(is_timed);
    for (size_t index = 0; index < graph.inputs().size(); ++index)
      put(graph.value(graph.inputs()[index])->name, Tensor(inputs[index]), *request.add_inputs());
    return request;
  }

  Server& server_;
  std::optional<Profile>& profile_;
  LodgedGraph lodged_;
  v1::ExecuteRequest blank_;  ///< all but the name and the inputs
};

class RemoteExecutor final : public Executor {
 public:
  RemoteExecutor(RuntimeRef runtime, const Dict& options) : server_(options) {
    if (const std::string path = runtime.option_text("profile"); !path.empty())
      profile_.emplace(runtime, path);
  }

  tn_executor_type type() const override { return TN_EXECUTOR_REMOTE; }

  std::unique_ptr<Program> load(const Graph& graph, const Dict& settings) override {
    refuse_training(graph);
    return std::make_unique<RemoteProgram>(server_, profile_, graph, settings);
  }

 private:
  Server server_;
  std::optional<Profile> profile_;
};

}  // namespace
}  // namespace tenon::serving

TENON_PLUGIN("remote", "0.1.0", registrar) {
  registrar.add<tenon::serving::RemoteExecutor>(
      "remote", "Runs graphs on a tenon-server",
      {{"address", TN_OPTION_STRING, tenon::serving::default_address, "The server's HOST:PORT"},
       {"timeout", TN_OPTION_FLOAT, "60",
        "Seconds for sending the graph, and for a run that has no timeout of its own",
        TN_OPTION_POSITIVE},
       {"tls", TN_OPTION_STRING, "auto", "auto is on, except on loopback without ca", 0,
        "auto|on|off"},
       {"ca", TN_OPTION_STRING, nullptr,
        "A PEM file of the certificates to trust, in place of the system's"},
       {"token_file", TN_OPTION_STRING, nullptr, "A file with the server's token"}});
}
