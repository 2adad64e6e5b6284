#include <gmock/gmock.h>

#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>

#include "support/failure.hpp"
#include "support/scratch_dir.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

class GraphExecutor : public testing::Test {
 protected:
  Tensor floats(const std::vector<float>& values) const {
    return Tensor::from(runtime, {std::ssize(values)}, values);
  }
  static std::vector<float> run(const Session& session, const Tensor& x, const char* output = "y") {
    return session.run(Dict::of("x", x)).at<Tensor>(output).values<float>();
  }

  Runtime runtime = make_runtime({"partial_backend"});
};

TEST_F(GraphExecutor, BackendsShareAGraphEachInItsOwnLayouts) {
  runtime.set_option("backend", "partial;reference");
  runtime.set_option("log_level", "error");
  Trace trace(runtime);
  // The two negs cannot run together, since the cumsum needs one and feeds the other.
  trace.output("y", neg(cumsum(neg(trace.input("x", floats({0, 0, 0}))), 0)));
  const Session session(trace.finish());
  EXPECT_THAT(run(session, floats({1, 2, 4})), ElementsAre(1, 3, 7));
  const Dict report = session.plan(Dict::of("x", floats({0, 0, 0})));
  EXPECT_THAT(report.at<Names>("node_backends"), ElementsAre("partial", "reference", "partial"));
  EXPECT_EQ(report.at<int>("fallback_ops"), 1);
}

TEST_F(GraphExecutor, AFallbackIsLoggedAndCountedUnlessReferenceWasChosen) {
  Trace trace(runtime);
  const Tensor x = Tensor::filled(runtime, DType::float32, {2}, 1);
  trace.output("y", exp(trace.input("x", x)));
  const Graph graph = trace.finish();
  const auto logged = [&](const char* backends, int expected) {
    runtime.set_option("backend", backends);
    testing::internal::CaptureStderr();
    EXPECT_EQ(Session(graph).plan(Dict::of("x", x)).at<int>("fallback_ops"), expected);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(logged("partial;reference", 1), HasSubstr("reference backend: exp of float32"));
  EXPECT_EQ(logged("reference", 0), "");
}

TEST_F(GraphExecutor, OutputsAreTheCallersOwnWhateverTheyAreViewsOf) {
  const Tensor w = Tensor::variable("w", floats({5, 6}));
  Trace trace(runtime);
  const Tensor x = trace.input("x", floats({0, 0}));
  const Tensor doubled = x * 2;
  const Tensors outputs{x, w, doubled, doubled, narrow(doubled, 0, 1, 1), floats({7})};
  for (size_t index = 0; index < outputs.size(); ++index) trace.output(cat(index), outputs[index]);
  w.assign(w + x);
  const Session session(trace.finish());

  const Tensor input = floats({1, 2});
  const Dict first = session.run(Dict::of("x", input));
  *input.mutable_data<float>() = 50;
  session.run(Dict::of("x", input));
  const std::vector<std::vector<float>> expected{{1, 2}, {5, 6}, {2, 4}, {2, 4}, {4}, {7}};
  for (size_t index = 0; index < expected.size(); ++index)
    EXPECT_EQ(first.at<Tensor>(cat(index).c_str()).values<float>(), expected[index]) << index;
}

TEST_F(GraphExecutor, AnUpdateNeverOvertakesAReaderOfTheOldValue) {
  const Tensor a = Tensor::variable("a", floats({1, 2}));
  const Tensor b = Tensor::variable("b", floats({30, 40}));
  Trace trace(runtime);
  const Tensor x = trace.input("x", floats({0, 0}));
  const Tensor old_a = reshape(a, {2, 1});
  a.assign(cumsum(b + x, 0));
  trace.output("y", matmul(reshape(a, {1, 2}), old_a));
  b.assign(reshape(old_a, {2}));
  EXPECT_THAT(run(Session(trace.finish()), floats({0, 1})), ElementsAre(30 + 2 * 71));
  EXPECT_THAT(a.values<float>(), ElementsAre(30, 71));
  EXPECT_THAT(b.values<float>(), ElementsAre(1, 2));
}

TEST_F(GraphExecutor, WhatDependsOnWeightsAloneIsComputedAgainWhenOneChanges) {
  const Tensor w = Tensor::variable("w", floats({1, 2}));
  Trace trace(runtime);
  trace.output("y", trace.input("x", floats({0, 0})) + cumsum(w, 0));
  const Session session(trace.finish());
  EXPECT_THAT(run(session, floats({0, 0})), ElementsAre(1, 3));
  EXPECT_THAT(run(session, floats({1, 1})), ElementsAre(2, 4));
  w.assign(floats({10, 20}));
  EXPECT_THAT(run(session, floats({0, 0})), ElementsAre(10, 30));
}

TEST_F(GraphExecutor, PlansForManyShapesShareOneArenaAndMemoryStaysFlat) {
  runtime.set_option("executor", "graph:plans=2");
  Trace trace(runtime);
  trace.output("y", sum(cumsum(cumsum(trace.input("x", floats({0}), {"n"}), 0), 0)));
  const Session session(trace.finish());
  const auto sweep = [&] {
    for (const int64_t n : {3, 100, 1, 7})
      EXPECT_THAT(run(session, floats(std::vector<float>(n, 1))),
                  ElementsAre(n * (n + 1) * (n + 2) / 6));
    return runtime.memory_usage().live;
  };
  const uint64_t settled = sweep();
  EXPECT_EQ(sweep(), settled);
  EXPECT_LE(
      settled,
      session.plan(Dict::of("x", floats(std::vector<float>(100)))).at<uint64_t>("memory_bytes"));
}

TEST_F(GraphExecutor, TheArenaHoldsWhatLivesAtOnceAndAGradientGoesWithItsUpdate) {
  runtime.set_option("backend", "reference");  // its kernels take no scratch
  constexpr int64_t size = 1000;
  const Tensor x = Tensor::filled(runtime, DType::float32, {size}, 1);
  Tensors weights, gradients;
  Trace trace(runtime);
  Tensor value = trace.input("x", x);
  for (int layer = 0; layer < 20; ++layer) {
    weights.push_back(Tensor::variable("", x));
    value = gradients.emplace_back(cumsum(value, 0));
  }
  for (size_t index = 0; index < weights.size(); ++index) weights[index].assign(-gradients[index]);
  EXPECT_LE(Session(trace.finish()).plan(Dict::of("x", x)).at<int64_t>("arena_bytes"),
            3 * size * 4);
}

TEST_F(GraphExecutor, AKernelsFailureNamesItsNodeAndTheSessionGoesOn) {
  Trace trace(runtime);
  const auto index = [&](int64_t value) { return Tensor::from<int64_t>(runtime, {1}, {value}); };
  {
    const ModeScope label = labelled(runtime, "lookup");
    trace.output("y", gather(floats({4, 5}), trace.input("x", index(0))));
  }
  const Session session(trace.finish());
  EXPECT_TRUE(fails([&] { run(session, index(2)); }, TN_INVALID, {"node \"lookup\"", "2"}));
  EXPECT_THAT(run(session, index(1)), ElementsAre(5));
}

TEST_F(GraphExecutor, AProfileIsATableAndAChromeTrace) {
  const ScratchDir scratch;
  runtime.set_option("profile", scratch / "trace.json");
  runtime.set_option("log_level", "info");
  Trace trace(runtime);
  const ModeScope label = labelled(runtime, "say \"hi\"");
  trace.output("y", cumsum(trace.input("x", floats({0})), 0));
  const Graph graph = trace.finish();
  testing::internal::CaptureStderr();
  run(Session(graph), floats({1}));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr("GFLOP/s"), HasSubstr("cumsum")));
  EXPECT_THAT(read_file(scratch / "trace.json"),
              testing::AllOf(HasSubstr("\"traceEvents\""), HasSubstr(R"("node":"say \"hi\"")")));
}

}  // namespace
}  // namespace tenon::test
