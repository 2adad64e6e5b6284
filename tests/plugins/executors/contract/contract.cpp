#include "contract.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <future>
#include <tenon/model.hpp>
#include <thread>

#include "support/failure.hpp"
#include "support/graph_sketch.hpp"
#include "support/scratch_dir.hpp"

namespace tenon::test {
namespace {

using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;
using Floats = std::vector<float>;

constexpr int64_t chain_width = 512;

Floats y(const Dict& outputs, const char* name = "y") {
  return outputs.at<Tensor>(name).values<float>();
}

template <class... Items>
RunRequest with(const Items&... settings) {
  return {.settings = Dict::of(settings...)};
}

/// Those that ran, in order, without the copies between them.
Names nodes_of(const Timings& timings) {
  auto nodes = timings.lists.at<Names>("nodes");
  std::erase(nodes, "");
  return nodes;
}

/// A run that has its lane, and waits there until it is destroyed.
class StalledRun {
 public:
  StalledRun(const Session& session, const Dict& inputs)
      : thread_([this, session, inputs] {
          const auto stall = [this] {
            has_begun_.set_value();
            end_.wait();
            return true;
          };
          EXPECT_TRUE(
              fails([&] { session.run(inputs, {.is_cancelled = stall}); }, TN_CANCELLED, {}));
        }) {
    begin_.wait();
  }
  StalledRun(const StalledRun&) = delete;
  StalledRun& operator=(const StalledRun&) = delete;
  ~StalledRun() { may_end_.set_value(); }

 private:
  std::promise<void> has_begun_, may_end_;
  std::future<void> begin_ = has_begun_.get_future(), end_ = may_end_.get_future();
  std::jthread thread_;
};

}  // namespace

Graph ExecutorContract::layer(float scale) const {
  return GraphSketch(runtime)
      .input("x", {-1, 2})
      .weight("w", floats({2, 2}, {scale, 2 * scale, 3 * scale, 4 * scale}))
      .weight("b", floats({2}, {-5 * scale, 0}))
      .node("product", "MatMul", {"x", "w"})
      .node("sum", "Add", {"product", "b"})
      .node("y", "Relu", {"sum"})
      .output("y");
}

Graph ExecutorContract::long_chain() const {
  constexpr int links = 100;
  Floats identity(chain_width * chain_width);
  for (int64_t index = 0; index < chain_width; ++index) identity[index * (chain_width + 1)] = 1;
  GraphSketch sketch(runtime);
  sketch.input("x", {-1, chain_width}).weight("w", floats({chain_width, chain_width}, identity));
  for (int link = 1; link <= links; ++link)
    sketch.node(link < links ? cat(link) : "y", "MatMul", {link > 1 ? cat(link - 1) : "x", "w"});
  return sketch.output("y");
}

Dict ExecutorContract::rows_for_chain(int64_t count) const {
  return Dict::of("x", Tensor::filled(runtime, DType::float32, {count, chain_width}, 3));
}

TEST_P(ExecutorContract, ItTellsWhetherItIsLocal) {
  EXPECT_EQ(Session(layer()).executor_type(), GetParam().type);
  const std::string spec = runtime.option_text("executor");
  runtime.set_option("executor", "absent");
  EXPECT_EQ(Session(layer(), {.executor = spec}).executor_type(), GetParam().type);
}

TEST_P(ExecutorContract, AGraphRunsOnceWithOrWithoutSettings) {
  EXPECT_THAT(y(run_model(layer(), row({1, 1}))), ElementsAre(0, 6));
  EXPECT_THAT(y(run_model(layer(), row({1, 1}), with("fetch", "sum")), "sum"), ElementsAre(-1, 6));
  EXPECT_TRUE(fails([&] { run_model(layer(), row({1, 1, 1})); }, TN_INVALID, {"[batch,2]"}));
}

TEST_P(ExecutorContract, ATensorFlowGraphIsImportedAndRun) {
  const ScratchDir dir;
  const Graph model = load_model(runtime, dir.write("graph.pbtxt", R"(
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "w" op: "Const" attr { key: "value" value { tensor {
        dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 2 } } float_val: [1, -2, 3, -4]
      } } } }
      node { name: "product" op: "MatMul" input: "x" input: "w" }
      node { name: "y" op: "Relu" input: "product" })"));
  EXPECT_THAT(y(run_model(model, row({1, 1}))), ElementsAre(4, 0));
  EXPECT_THAT(y(run_model(model, row({1, 1}).set("w", floats({2, 2}, {0, 1, 0, 2})))),
              ElementsAre(0, 3));
}

TEST_P(ExecutorContract, ASessionRunsAgainOnNewInputsAndSeesAssignedWeights) {
  const Graph model = layer();
  const Session session(model);
  const Dict first = session.run(row({1, 1}));
  EXPECT_THAT(y(session.run(row({0, 2}))), ElementsAre(1, 8));
  EXPECT_THAT(y(session.run(Dict::of("", floats({2, 2}, {0, 3, 1, 0})))), ElementsAre(4, 12, 0, 2));
  EXPECT_THAT(y(first), ElementsAre(0, 6));
  model.value(model.find("w")).tensor().assign(floats({2, 2}, {9, 0, 0, 9}));
  EXPECT_THAT(y(session.run(row({1, 1}))), ElementsAre(4, 9));
}

TEST_P(ExecutorContract, TheOutputsAreTheFinalOnesTheNamedOnesBothOrAll) {
  const Session session(layer());
  const Dict x = row({1, 1});
  const Names named{"sum", "b"};
  EXPECT_THAT(session.run(x, with("outputs", "final")).keys(), ElementsAre("y"));
  EXPECT_THAT(session.run(x, with("fetch", named)).keys(), ElementsAre("sum", "b"));
  EXPECT_THAT(session.run(x, with("outputs", "both", "fetch", named)).keys(),
              ElementsAre("y", "sum", "b"));
  const Dict all = session.run(x, with("outputs", "all"));
  EXPECT_THAT(all.keys(), ElementsAre("y", "x", "w", "b", "product", "sum"));
  EXPECT_THAT(y(all, "product"), ElementsAre(4, 6));
  EXPECT_THAT(y(all, "sum"), ElementsAre(-1, 6));
  EXPECT_THAT(y(all, "w"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(session.run(x).keys(), ElementsAre("y"));
}

TEST_P(ExecutorContract, AValueWithoutANameGoesByItsNumber) {
  Graph graph(runtime);
  const ValueId x = graph.add_input("x", {}), inner = graph.add_result(""),
                last = graph.add_result("");
  graph.add_node({.op = "neg", .inputs = {x}, .outputs = {inner}});
  graph.add_node({.op = "abs", .inputs = {inner}, .outputs = {last}});
  graph.add_output("y", last);
  const Dict all = run_model(graph, row({2}), with("outputs", "all"));
  EXPECT_THAT(all.keys(), ElementsAre("y", "x", "#1"));
  EXPECT_THAT(y(all, "#1"), ElementsAre(-2));
}

TEST_P(ExecutorContract, WrongSettingsAreRefusedAndTheSessionGoesOn) {
  const Session session(layer());
  const auto refuses = [&](const RunRequest& request, const Names& parts) {
    return fails([&] { session.run(row({1, 1}), request); }, TN_INVALID, parts);
  };
  EXPECT_TRUE(refuses(with("fetch", "produce"), {"\"produce\"", "\"product\""}));
  EXPECT_TRUE(refuses(with("output", "all"), {"\"output\"", "\"outputs\""}));
  EXPECT_TRUE(refuses(with("execution", "parallel"), {"execution", "sequential"}));
  EXPECT_TRUE(refuses(with("outputs", "named"), {"fetch"}));
  EXPECT_TRUE(refuses(with("outputs", "all", "fetch", "sum"), {"fetch"}));
  EXPECT_TRUE(refuses({.timeout_ms = -1}, {"timeout"}));
  EXPECT_THAT(y(session.run(row({1, 1}))), ElementsAre(0, 6));
}

TEST_P(ExecutorContract, SettingsTravelInTheFileAndGiveWayToTheCallers) {
  const Graph configured = with_settings(layer(), Dict::of("fetch", "sum", "stop_at", "nan"));
  const Graph model = load_model_bytes(runtime, save_model_bytes(configured, "tnn"));
  const Dict broken = row({NAN, 1});
  EXPECT_THAT(run_model(model, row({1, 1})).keys(), ElementsAre("sum"));
  EXPECT_TRUE(fails([&] { run_model(model, broken); }, TN_INVALID, {"/product"}));

  const Session session(model, {.settings = Dict::of("outputs", "final")});
  EXPECT_THAT(session.run(broken, with("stop_at", "none")).keys(), ElementsAre("y"));
  EXPECT_THAT(session.run(row({1, 1}), with("fetch", "b")).keys(), ElementsAre("b"));
  runtime.set_option("stop_at", "none");
  EXPECT_TRUE(std::isnan(y(run_model(model, broken), "sum")[0]));
}

TEST_P(ExecutorContract, AnOverriddenWeightIsPackedAnewAndLeaksIntoNoOtherRun) {
  const auto filled = [&](const Shape& shape, float value) {
    return Tensor::filled(runtime, DType::float32, shape, value);
  };
  const Shape kernel{32, 32, 3, 3};
  const Graph model =
      GraphSketch(runtime)
          .input("x", {1, 32, 8, 8})
          .weight("kernel", filled(kernel, 1))
          .weight("scale", filled({32}, 1))
          .weight("zero", filled({32}, 0))
          .weight("variance", filled({32}, 4))
          .node("conv", "Conv", {"x", "kernel"})
          .node("y", "BatchNormalization", {"conv", "scale", "zero", "zero", "variance"},
                Dict::of("epsilon", 0.0))
          .output("y");
  const Session session(model);
  const auto gives = [&](Dict overrides, float expected) {
    EXPECT_THAT(y(session.run(overrides.set("", filled({1, 32, 8, 8}, 1)))),
                Each(testing::FloatNear(expected, 0.01F)));
  };
  gives({}, 144);
  gives(Dict::of("kernel", filled(kernel, 2)), 288);
  gives(Dict::of("kernel", filled(kernel, 3)), 432);
  gives(Dict::of("variance", filled({32}, 16)), 72);
  gives({}, 144);
  EXPECT_THAT(model.value(model.find("kernel")).tensor().values<float>(), Each(1));
}

TEST_P(ExecutorContract, AnOverriddenConstantIsFoldedAnew) {
  const auto extents = [&](const Shape& shape) { return Tensor::from(runtime, {2}, shape); };
  const Session session(GraphSketch(runtime)
                            .input("x", {1, 2})
                            .constant("k", floats({}, {2}))
                            .constant("shape", extents({1, 2}))
                            .node("square", "Mul", {"k", "k"})
                            .node("scaled", "Mul", {"x", "square"})
                            .node("y", "Reshape", {"scaled", "shape"})
                            .output("y"));
  EXPECT_THAT(y(session.run(row({1, 2}))), ElementsAre(4, 8));
  EXPECT_THAT(y(session.run(row({1, 2}).set("k", floats({}, {3})))), ElementsAre(9, 18));
  for (const Shape& shape : {Shape{2, 1}, Shape{1, 2}})
    EXPECT_EQ(session.run(row({1, 2}).set("shape", extents(shape))).at<Tensor>("y").shape(), shape);
  EXPECT_THAT(y(session.run(row({1, 2}))), ElementsAre(4, 8));
}

TEST_P(ExecutorContract, AnOverrideMustHaveTheNameTypeAndShapeOfAValue) {
  const Session session(layer());
  const auto refuses = [&](const char* name, const Tensor& tensor, const Names& parts) {
    return fails([&] { session.run(row({1, 1}).set(name, tensor)); }, TN_INVALID, parts);
  };
  EXPECT_TRUE(refuses("bias", floats({2}, {0, 0}), {"\"bias\""}));
  EXPECT_TRUE(refuses("b", floats({1}, {0}), {"\"b\"", "[2]", "[1]"}));
  EXPECT_TRUE(refuses("b", Tensor::filled(runtime, DType::int32, {2}, 0), {"\"b\"", "int32"}));
}

TEST_P(ExecutorContract, GraphsAreRegisteredRunReplacedAndForgottenById) {
  const Registry registry;
  registry.add("one", layer(1));
  registry.add("two", layer(2));
  EXPECT_TRUE(fails([&] { registry.add("one", layer(5)); }, TN_INVALID, {"\"one\"", "already"}));
  EXPECT_THAT(registry.ids(), ElementsAre("one", "two"));
  EXPECT_THAT(y(registry.run("one", row({1, 1}))), ElementsAre(0, 6));
  EXPECT_THAT(y(registry.run("two", row({1, 1}).set("b", floats({2}, {1, 1})))),
              ElementsAre(9, 13));

  const Session held = registry.find("one");
  registry.replace("one", layer(3));
  EXPECT_THAT(y(registry.run("one", row({1, 1}))), ElementsAre(0, 18));
  registry.forget("one");
  EXPECT_FALSE(registry.find("one"));
  EXPECT_TRUE(fails([&] { registry.run("one", row({1, 1})); }, TN_INVALID, {"\"one\""}));
  EXPECT_TRUE(fails([&] { registry.forget("one"); }, TN_INVALID, {"\"one\""}));
  EXPECT_THAT(y(held.run(row({1, 1}))), ElementsAre(0, 6));
}

TEST_P(ExecutorContract, ManyThreadsGetWholeAnswersWhileTheGraphIsReplaced) {
  const Registry registry;
  registry.add("model", layer(1));
  std::atomic<int> running = 4;
  std::vector<std::jthread> threads;
  threads.reserve(running);
  for (const float own : {0.0F, 100.0F, 200.0F, 0.0F}) {
    threads.emplace_back([&, own] {
      for (int turn = 0; turn < 25; ++turn) {
        Dict inputs = row({0, 2});
        if (own != 0) inputs.set("b", floats({2}, {own, 0}));
        const Floats found = y(registry.run("model", inputs));
        const float scale = found[1] / 8;
        EXPECT_THAT(scale, AnyOf(1, 2));
        EXPECT_EQ(found[0], own != 0 ? 6 * scale + own : scale);
      }
      --running;
    });
  }
  for (int turn = 0; turn < 50 && running > 0; ++turn) {
    registry.replace("model", Session(layer(turn % 2 ? 1 : 2), {.lanes = 2}));
    EXPECT_EQ(y(registry.run("model", row({0, 2})))[1], turn % 2 ? 8 : 16);
  }
}

TEST_P(ExecutorContract, ASequentialRunTakesOneNodeAtATimeInTheGraphsOrder) {
  const Session session(GraphSketch(runtime)
                            .input("x", {1, 2})
                            .weight("w", floats({2, 2}, {1, 2, 3, 4}))
                            .node("a", "Neg", {"x"})
                            .node("b", "Abs", {"x"})
                            .node("c", "Neg", {"w"})
                            .node("d", "MatMul", {"a", "c"})
                            .node("e", "Add", {"d", "b"})
                            .node("y", "Relu", {"e"})
                            .output("y"));
  Timings timings;
  RunRequest request = with("execution", "sequential");
  request.timings = &timings;
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_THAT(y(session.run(row({1, 1}), request)), ElementsAre(5, 7));
    EXPECT_THAT(nodes_of(timings), ElementsAre("/a", "/b", "/c", "/d", "/e", "/y"));
  }
  EXPECT_THAT(y(session.run(row({1, 1}), with("execution", "automatic"))), ElementsAre(5, 7));
}

TEST_P(ExecutorContract, ARunStopsAtTheFirstNanOrInfinityAndNamesTheNode) {
  const Session session(GraphSketch(runtime)
                            .input("x", {1, 2})
                            .node("log", "Log", {"x"})
                            .node("zero", "Sub", {"log", "log"})
                            .node("y", "Abs", {"zero"})
                            .output("y"));
  const auto stops = [&](const char* at, const Floats& x, const Names& parts) {
    return fails([&] { session.run(row(x), with("stop_at", at)); }, TN_INVALID, parts);
  };
  EXPECT_TRUE(stops("nan", {1, 0}, {"\"/zero\"", "NaN", "[0,1]"}));
  EXPECT_TRUE(stops("infinity", {1, 0}, {"\"/log\"", "-infinity", "[0,1]"}));
  EXPECT_TRUE(stops("either", {1, 0}, {"\"/log\"", "-infinity"}));
  EXPECT_TRUE(stops("either", {-1, 1}, {"\"/log\"", "NaN", "[0,0]"}));
  EXPECT_TRUE(std::isnan(y(session.run(row({-1, 1}), with("stop_at", "infinity")))[0]));
  EXPECT_TRUE(std::isnan(y(session.run(row({1, 0})))[1]));
  EXPECT_THAT(y(session.run(row({1, 2}), with("stop_at", "either"))), ElementsAre(0, 0));
}

TEST_P(ExecutorContract, ItStopsInsideABranchButNotInsideAnOp) {
  const auto branch = [&](const char* op) {
    return GraphSketch(runtime).input("v", {1, 1}).node(op, op, {"v"}).output(op);
  };
  const Session session(GraphSketch(runtime)
                            .input("x", {1, 1})
                            .constant("zero", floats({}, {0}))
                            .node("positive", "Greater", {"x", "zero"})
                            .node("y", "If", {"positive", "x"},
                                  Dict::of("then_branch", branch("Elu"), "else_branch",
                                           branch("Sqrt"), "tenon.outer_inputs", 1))
                            .output("y"),
                        {.settings = Dict::of("stop_at", "either")});
  EXPECT_TRUE(fails([&] { session.run(row({-1})); }, TN_INVALID, {"\"/Sqrt\"", "NaN"}));
  EXPECT_THAT(y(session.run(row({1000}))), ElementsAre(1000));  // though exp(1000) is infinite
}

TEST_P(ExecutorContract, ItStopsAtANodeWithoutANameByThatOfItsResult) {
  Graph graph(runtime);
  const ValueId x = graph.add_input("x", {}), root = graph.add_result("root");
  graph.add_node({.op = "sqrt", .inputs = {x}, .outputs = {root}});
  graph.add_output("y", root);
  const Dict inputs = Dict::of("x", floats({}, {-1}));
  EXPECT_TRUE(fails([&] { run_model(graph, inputs, with("stop_at", "nan")); }, TN_INVALID,
                    {"\"root\" (sqrt)"}));
}

TEST_P(ExecutorContract, TimingsComeAsListsATableAndAChromeTrace) {
  const Session session(layer());
  Timings timings;
  session.run(row({1, 1}), {.timings = &timings});
  EXPECT_EQ(nodes_of(timings).at(0), "/product");

  session.run(row({1, 1}), {.settings = Dict::of("execution", "sequential"), .timings = &timings});
  const auto starts = timings.lists.at<std::vector<double>>("start_us");
  EXPECT_TRUE(std::ranges::is_sorted(starts));
  EXPECT_THAT(starts, Each(testing::Ge(0)));
  EXPECT_THAT(timings.lists.at<std::vector<double>>("duration_us"), Each(testing::Ge(0)));
  for (const char* node : {"/product", "/sum", "/y"}) {
    EXPECT_THAT(timings.table(), HasSubstr(cat("  ", node, " (")));
    EXPECT_THAT(timings.chrome_trace(), HasSubstr(cat("\"node\":", quote(node))));
  }
  EXPECT_THAT(timings.chrome_trace(), testing::StartsWith("{\"traceEvents\":[{"));
}

TEST_P(ExecutorContract, CancellationOrADeadlineEndsARunAndTheSessionGoesOn) {
  const Session session(long_chain());
  const Dict many = rows_for_chain(2048);
  int polls = 0;
  EXPECT_TRUE(fails([&] { session.run(many, {.is_cancelled = [&] { return ++polls == 4; }}); },
                    TN_CANCELLED, {"cancelled"}));
  EXPECT_TRUE(fails([&] { session.run(many, {.timeout_ms = 5}); }, TN_CANCELLED, {"deadline"}));
  EXPECT_THAT(y(session.run(rows_for_chain(1), {.timeout_ms = 600e3})), Each(3));
}

TEST_P(ExecutorContract, RunsShareLanesAndADeadlineCoversTheWaitForOne) {
  const Session session(layer(), {.lanes = 2});
  const StalledRun first(session, row({1, 1}));
  EXPECT_THAT(y(session.run(row({1, 1}))), ElementsAre(0, 6));
  const StalledRun second(session, row({1, 1}));
  EXPECT_TRUE(fails(
      [&] {
        session.run(row({1, 1}), {.timeout_ms = 1});
      },
      TN_CANCELLED, {"deadline"}));
}

}  // namespace tenon::test
