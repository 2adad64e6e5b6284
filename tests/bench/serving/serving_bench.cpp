// What a call to tenon-server on loopback adds to a run, and how many it answers.
#include <benchmark/benchmark.h>

#include <chrono>
#include <tenon/model.hpp>

#include "server_process.hpp"

namespace tenon::test {
namespace {

struct Workload {
  const char* model;
  Shape input;
};

const Workload mlp{"zoo:mlp", {1, 784}};
const Workload cnn{"zoo:cnn", {1, 1, 28, 28}};
const Workload resnet18{"zoo:resnet18", {1, 3, 224, 224}};

/// Every worker has one thread, as local runs have here.
const ServerProcess server({"--threads=1"});

void run(benchmark::State& state, const Workload& workload, const std::string& executor) {
  using Clock = std::chrono::steady_clock;
  static const Runtime runtime;
  runtime.set_option("threads", "1");
  const Session session(load_model(runtime, workload.model), {.executor = executor});
  const Dict inputs = Dict::of("", Tensor::filled(runtime, DType::float32, workload.input, 0.5));
  for (int warming = 0; warming < 8; ++warming) session.run(inputs);

  std::vector<double> times;
  while (state.KeepRunning()) {
    const Clock::time_point start = Clock::now();
    session.run(inputs);
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  state.counters["median_us"] = {times[times.size() / 2], benchmark::Counter::kAvgThreads};
  state.counters["p99_us"] = {times[times.size() * 99 / 100], benchmark::Counter::kAvgThreads};
  state.SetItemsProcessed(state.iterations());
}

void local(benchmark::State& state, const Workload& workload) { run(state, workload, "graph"); }

/// Each thread is a client, with a connection and a graph of its own.
void remote(benchmark::State& state, const Workload& workload) {
  run(state, workload, server.executor_spec());
}

BENCHMARK_CAPTURE(local, mlp, mlp)->UseRealTime();
BENCHMARK_CAPTURE(remote, mlp, mlp)->UseRealTime();
BENCHMARK_CAPTURE(remote, mlp, mlp)->UseRealTime()->Threads(32)->Iterations(300);
BENCHMARK_CAPTURE(local, cnn, cnn)->UseRealTime();
BENCHMARK_CAPTURE(remote, cnn, cnn)->UseRealTime();
BENCHMARK_CAPTURE(remote, cnn, cnn)->UseRealTime()->Threads(32)->Iterations(200);
BENCHMARK_CAPTURE(local, resnet18, resnet18)->UseRealTime()->Iterations(30);
BENCHMARK_CAPTURE(remote, resnet18, resnet18)->UseRealTime()->Iterations(30);
BENCHMARK_CAPTURE(remote, resnet18, resnet18)->UseRealTime()->Threads(4)->Iterations(15);

}  // namespace
}  // namespace tenon::test
