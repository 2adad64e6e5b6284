// The eager executor of graphs.
#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/trace.hpp>
#include <tenon/trainer.hpp>

#include "fixture.hpp"
#include "support/memory_table.hpp"
#include "support/scratch_dir.hpp"

namespace tenon::test {
namespace {

class EagerExecutor : public OnEachBackend {
 protected:
  EagerExecutor() { set("executor", "eager"); }

  static std::vector<float> run(const Session& session, const Tensor& x) {
    return session.run(Dict::of("x", x)).at<Tensor>("y").values<float>();
  }

  struct Trained {
    std::vector<float> weights;
    std::vector<float> observed;
    Dict figures;
  };

  /// Residual blocks with batch norm, dropout and a weight that all share.
  Trained train() const {
    Tensors variables;
    const auto variable = [&](const Tensor& value) {
      return variables.emplace_back(Tensor::variable(cat("w", variables.size()), value));
    };
    const Tensor rows = noise({512, 16}, 0);
    const Tensor shared = variable(noise({16, 16}, 1));
    Trace trace(runtime);
    Tensor x = trace.input("x", rows);
    for (int block = 0; block < 6; ++block) {
      const Tensor scale = variable(filled(1, 16)), bias = variable(filled(0, 16));
      const Tensor mean = variable(filled(0, 16)), variance = variable(filled(1, 16));
      const Tensor inner =
          batch_norm(matmul(x, variable(noise({16, 16}, 2 + block))), scale, bias, mean, variance);
      x = x + matmul(dropout(relu(inner), 0.25), transpose(shared));
    }
    trace.output("y", x);

    Trained trained;
    const Trainer trainer(trace.finish(), Dict::of("steps", 3, "batch_size", 512, "optimizer",
                                                   "sgd", "momentum", 0.9));
    trainer.add_listener(TN_ON_FORWARD | TN_ON_TRAINING_END,
                         [&](const tn_training_event& event) {
                           if (event.type == TN_ON_TRAINING_END)
                             trained.figures = Dict(event.figures);
                           if (event.type == TN_ON_FORWARD)
                             trained.observed = Dict(event.tensors).at<Tensor>("y").values<float>();
                         },
                         {"y"});
    trainer.fit(dataset_of(runtime, Dict::of("x", rows, "labels", noise({512, 16}, 9))));
    for (const Tensor& tensor : variables)
      std::ranges::copy(tensor.values<float>(), std::back_inserter(trained.weights));
    return trained;
  }
};
INSTANTIATE_TEST_SUITE_P(, EagerExecutor, each_backend(), backend_name);

TEST_P(EagerExecutor, ItTrainsAsTheGraphExecutorDoes) {
  const Trained eager = train();
  set("executor", "graph");
  const Trained graph = train();
  EXPECT_THAT(eager.weights, testing::Pointwise(testing::FloatNear(1e-4), graph.weights));
  EXPECT_THAT(eager.observed, testing::Pointwise(testing::FloatNear(1e-3), graph.observed));
  EXPECT_EQ(eager.observed.size(), 512 * 16);
  EXPECT_EQ(eager.figures.at<int>("recomputed_ops"), 0);
}

TEST_P(EagerExecutor, ABudgetHoldsAndChangesNoBit) {
  const Trained free = train();
  const uint64_t budget = usage().peak * 3 / 5;
  runtime = make_runtime({"test_device"});
  set("backend", GetParam());
  set("executor", "eager");
  set("memory_budget", budget);
  const Trained tight = train();
  EXPECT_EQ(tight.weights, free.weights);
  EXPECT_LE(usage().peak, budget);
  EXPECT_GT(tight.figures.at<int>("recomputed_ops"), 0);
}

TEST_P(EagerExecutor, OutputsAreTheCallersOwnAndUpdatesSeeOldValues) {
  const Tensor a = Tensor::variable("a", filled(1)), b = Tensor::variable("b", filled(2));
  const Tensor c = Tensor::variable("c", filled(3));
  const Tensor input = filled(10);
  Trace trace(runtime);
  const Tensor x = trace.input("x", input);
  const Tensor old_a = reshape(a, {2, -1}), old_c = reshape(c, {2, -1});
  c.assign(c + x);
  a.assign(b);
  b.assign(reshape(old_a, {-1}));
  trace.output("y", reshape(c, {2, -1}) - old_c);
  trace.output("same", x);
  trace.output("old", old_a);
  const Dict outputs = Session(trace.finish()).run(Dict::of("x", input));
  *input.mutable_data<float>() = 0;
  for (const auto& [name, value] : {std::pair("y", 10), {"same", 10}, {"old", 1}})
    EXPECT_THAT(outputs.at<Tensor>(name).values<float>(), Each(value)) << name;
  for (const auto& [variable, value] : {std::pair(a, 2), {b, 1}, {c, 13}})
    EXPECT_THAT(variable.values<float>(), Each(value)) << variable.name();
}

TEST_P(EagerExecutor, AFailureNamesItsNodeAndTheSessionGoesOn) {
  Trace trace(runtime);
  {
    const ModeScope label = labelled(runtime, "lookup");
    trace.output("y", -gather(floats({4, 5}), trace.input("x", index(0))));
  }
  const Session session(trace.finish());
  EXPECT_TRUE(fails([&] { run(session, index(2)); }, TN_INVALID, {"node \"lookup\" (gather)"}));
  EXPECT_THAT(run(session, index(1)), ElementsAre(-5));
}

TEST_P(EagerExecutor, ItServesManyShapesAndWritesAProfile) {
  const ScratchDir scratch;
  set("profile", scratch / "trace.json");
  {
    Trace trace(runtime);
    trace.output("y", sum(custom("cube", trace.input("x", floats({0}), {"n"}))));
    const Session session(trace.finish());
    for (int size = 1; size < 12; ++size)
      EXPECT_THAT(run(session, filled(2, size)), ElementsAre(8 * size));
    EXPECT_EQ(session.plan(Dict::of("x", floats({0}))).at<int>("fallback_ops"), 0);
  }
  EXPECT_THAT(read_file(scratch / "trace.json"), testing::HasSubstr("\"mul\""));
}

class EagerExecutorOnCpu : public EagerTest {
 protected:
  EagerExecutorOnCpu() : EagerTest("cpu") { set("executor", "eager"); }
};

TEST_F(EagerExecutorOnCpu, EachWeightIsUpdatedInPlaceAsSoonAsItsGradientIsThere) {
  if (!TENON_HAS_CPU) GTEST_SKIP() << "no other backend writes in place";
  const Tensor x = filled(1);
  Tensors weights, gradients;
  Trace trace(runtime);
  Tensor value = trace.input("x", x);
  for (int layer = 0; layer < 20; ++layer) {
    weights.push_back(Tensor::variable("", filled(0)));
    value = gradients.emplace_back(value + x);
  }
  for (size_t layer = 0; layer < weights.size(); ++layer)
    weights[layer].assign(weights[layer] - gradients[layer] * 2);
  const Session session(trace.finish());
  const uint64_t before = usage().live;
  session.run(Dict::of("x", x));
  EXPECT_LE(usage().peak, before + 4 * large_bytes);
  EXPECT_THAT(weights.back().values<float>(), Each(-42));
}

}  // namespace
}  // namespace tenon::test
