// Shapes and branches that depend on data, through sessions, training and saving.
#include <set>
#include <tenon/ops.hpp>
#include <tenon/trainer.hpp>
#include <thread>

#include "common/onnx/element_types.hpp"
#include "core/ranks/thread_communicator.hpp"
#include "model_builder.hpp"
#include "support/memory_table.hpp"

namespace tenon::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

/// Whatever type it is given.
void any_input(ModelBuilder& builder, const std::string& name) {
  builder.graph().add_input()->set_name(name);
}

void attach(onnx::NodeProto& node, const char* name, ModelBuilder& subgraph) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::GRAPH);
  *attribute.mutable_g() = subgraph.graph();
}

Numbers numbers(const Dict& outputs, const char* name) {
  return outputs.at<Tensor>(name).values<double>();
}

double weight(const Graph& model, const std::string& name) {
  return model.value(model.find(name)).tensor().values<double>()[0];
}

class ControlFlow : public OnnxTest, public testing::WithParamInterface<const char*> {
 protected:
  ControlFlow() {
    runtime_.set_option("log_level", "error");
    runtime_.set_option("executor", GetParam());
  }

  Graph saved_and_loaded(const Graph& model) const {
    return load_model_bytes(runtime_, save_model_bytes(model));
  }

  /// y = x w if x sums to more than 0, and else x w w. Each branch has a w of its own: 2, and 3.
  ModelBuilder branching_model(const std::string& input = "x") const {
    ModelBuilder yes;
    yes.initializer("w", floats({1}, {2}));
    yes.node("Mul", {input, "w"}, {"product"});
    yes.output("product");
    ModelBuilder no;
    no.initializer("w", floats({1}, {3}));
    no.node("Mul", {"w", "w"}, {"square"});
    no.node("Mul", {input, "square"}, {"product"});
    no.output("product");

    ModelBuilder builder;
    builder.input("x", {-1, 1});
    builder.initializer("zero", floats({}, {0}));
    builder.node("ReduceSum", {input}, {"total"});
    builder.node("Greater", {"total", "zero"}, {"positive"});
    onnx::NodeProto& node = builder.node("If", {"positive"}, {"y"});
    node.set_name("fork");
    attach(node, "then_branch", yes);
    attach(node, "else_branch", no);
    builder.output("y");
    return builder;
  }

  /// Adds w to h for as long as h is under x; "turns" has each turn's number.
  ModelBuilder counting_model() const {
    ModelBuilder body;
    for (const char* name : {"turn", "going", "h"}) any_input(body, name);
    body.node("Add", {"h", "w"}, {"next"});
    body.node("Less", {"next", "x"}, {"more"});
    for (const char* name : {"more", "next", "turn"}) body.output(name);
    body.graph().mutable_output(2)->mutable_type()->mutable_tensor_type()->set_elem_type(
        onnx::code_of(DType::int64));

    ModelBuilder builder;
    builder.input("x", {1, 1});
    builder.initializer("w", floats({1}, {1}));
    builder.initializer("zero", floats({}, {0}));
    builder.node("Less", {"zero", "x"}, {"start"});
    attach(builder.node("Loop", {"", "start", "zero"}, {"y", "turns"}), "body", body);
    builder.output("y");
    builder.output("turns");
    return builder;
  }

  Dict x(double value) const { return Dict::of("x", floats({1, 1}, {value})); }
  static Dict plain_descent(double rate) {
    return Dict::of("loss", "output", "optimizer", "sgd", "lr", rate);
  }
};

INSTANTIATE_TEST_SUITE_P(Executors, ControlFlow, testing::Values("graph", "eager"),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(ControlFlow, AShapeMayBeAnInputAndChangeFromRunToRun) {
  ModelBuilder builder;
  builder.input("x", {6});
  any_input(builder, "shape");
  builder.node("Reshape", {"x", "shape"}, {"y"});
  builder.output("y");
  const Session session(load(builder));
  for (const Shape& shape : {Shape{2, 3}, Shape{6, 1}, Shape{2, 3}}) {
    const Dict outputs = session.run(Dict::of("x", counting({6}), "shape", integers(shape)));
    EXPECT_TRUE(matches(outputs.at<Tensor>("y"), counting(shape)));
  }
  const Dict wrong = Dict::of("x", counting({6}), "shape", integers({4, 4}));
  EXPECT_TRUE(fails([&] { session.run(wrong); }, TN_INVALID, {"Reshape"}));
}

TEST_P(ControlFlow, EachRunTakesItsOwnBranch) {
  ModelBuilder builder = branching_model();
  const Graph model = load(builder);
  for (const Graph& graph : {model, saved_and_loaded(model)}) {
    const Session session(graph);
    for (const double value : {1, -1, 5, -2})
      EXPECT_THAT(numbers(session.run(x(value)), "y"), ElementsAre(value * (value > 0 ? 2 : 9)));
  }
}

TEST_P(ControlFlow, APlanNamesTheNodesThatDependOnData) {
  ModelBuilder builder = branching_model();
  const Dict open = Dict::of("x", Tensor::placeholder(runtime_, DType::float32, {1, 1}));
  EXPECT_THAT(Session(load(builder)).plan(open).at<Names>("data_dependent"), ElementsAre("fork"));
}

TEST_P(ControlFlow, UnknownOpsAreListedEvenInABranchThatIsNotTaken) {
  ModelBuilder builder = branching_model();
  builder.graph().mutable_node(2)->mutable_attribute(1)->mutable_g()->mutable_node(0)->set_op_type(
      "Hidden");
  builder.node("Later", {"y"}, {"z"});
  builder.output("z");
  EXPECT_TRUE(fails([&] { Session(load(builder)).run(x(1)); }, TN_UNSUPPORTED,
                    {"onnx.Hidden", "onnx.Later"}));
}

TEST_P(ControlFlow, ALoopTakesAsManyTurnsAsItsDataCallsFor) {
  ModelBuilder builder = counting_model();
  const Graph model = load(builder);
  const Session session(saved_and_loaded(model));
  EXPECT_THAT(numbers(session.run(x(2.5)), "turns"), ElementsAre(0, 1, 2));
  EXPECT_THAT(numbers(session.run(x(-1)), "turns"), ElementsAre());
  // More paths than are kept.
  for (int64_t turns = 70; turns > 0; --turns)
    EXPECT_THAT(numbers(session.run(x(static_cast<double>(turns))), "y"), ElementsAre(turns));
}

TEST_P(ControlFlow, TheTurnsOfALoopShareTheirPlan) {
  ModelBuilder builder = counting_model();
  const Session session(load(builder).select({"y"}));
  EXPECT_EQ(session.plan(x(500)).at<Names>("node_ops"), session.plan(x(5)).at<Names>("node_ops"));
}

TEST_P(ControlFlow, ALoopThatDoesNotEndIsRefused) {
  runtime_.set_option("max_loop_turns", "20");
  ModelBuilder builder = counting_model();
  const Session session(load(builder));
  EXPECT_THAT(numbers(session.run(x(20)), "y"), ElementsAre(20));
  EXPECT_TRUE(fails([&] { session.run(x(21)); }, TN_INVALID, {"20 turns", "max_loop_turns"}));
}

TEST_P(ControlFlow, AScanHasItsValueAndItsGradient) {
  ModelBuilder body;
  body.input("h", {1});
  body.input("item", {});
  body.initializer("w", floats({1}, {2}));
  body.node("Mul", {"h", "w"}, {"scaled"});
  body.node("Add", {"scaled", "item"}, {"next"});
  body.output("next");
  ModelBuilder builder;
  builder.input("h0", {1});
  builder.input("x", {3});
  attach(builder.node("Scan", {"h0", "x"}, {"last"}, Dict::of("num_scan_inputs", 1)), "body", body);
  builder.output("last");

  const Graph model = load(builder);
  const Dict batch = Dict::of("h0", floats({1}, {0}), "x", floats({3}, {1, 1, 1}));
  EXPECT_EQ(Trainer(model, plain_descent(1)).step(batch), 7);
  EXPECT_EQ(weight(saved_and_loaded(model), "w"), 2 - 5);
}

// The gradient of each slice is as large as what it was cut from.
TEST_P(ControlFlow, ALongScanCutsFewSlicesFromAnyOneValue) {
  constexpr int64_t length = 805;
  ModelBuilder body;
  any_input(body, "item");
  body.node("Mul", {"item", "item"}, {"square"});
  body.output("square");
  ModelBuilder builder;
  builder.input("x", {1, 1});
  builder.initializer("w", counting({2, length}));
  builder.node("Mul", {"x", "w"}, {"items"});
  const Dict attrs = Dict::of("num_scan_inputs", 1, "scan_input_axes", Shape{-1});
  attach(builder.node("Scan", {"items"}, {"y"}, attrs), "body", body);
  builder.output("y");
  const Graph model = load(builder);

  const Tensor input = Tensor::placeholder(runtime_, DType::float32, {1, 1});
  const Graph lowered = model.specialize({&input, 1});
  std::vector<int> slices(lowered.value_count());
  for (NodeId id = 0; id < lowered.node_count(); ++id) {
    if (lowered.node(id).is("slice")) ++slices[lowered.node(id).input(0)];
  }
  EXPECT_EQ(std::ranges::max(slices), 16);

  const Numbers squares = numbers(Session(model).run(x(1)), "y");
  for (int64_t turn = 0; turn < length; ++turn)
    ASSERT_EQ(squares[2 * turn], (turn + 1) * (turn + 1));
  // The mean of the squares has the gradient w / length.
  Trainer(model, plain_descent(length / 2.0)).step(x(1));
  EXPECT_TRUE(matches(model.value(model.find("w")).tensor() * 2, counting({2, length})));
}

TEST_P(ControlFlow, AStepTrainsTheBranchThatItTakes) {
  ModelBuilder builder = branching_model();
  const Graph model = load(builder);
  const Trainer trainer(model, plain_descent(0.5));
  EXPECT_EQ(trainer.step(x(2)), 4);
  EXPECT_EQ(trainer.step(x(-1)), -9);
  EXPECT_EQ(weight(model, "w_1"), 2 - 0.5 * 2);
  EXPECT_EQ(weight(model, "w_2"), 3 + 0.5 * 6);
}

TEST_P(ControlFlow, ALoopIsDifferentiatedThroughTheTurnsThatItTook) {
  ModelBuilder builder = counting_model();
  const Graph model = load(builder);
  const Trainer trainer(model, plain_descent(0.125));
  EXPECT_EQ(trainer.step(x(3.5)), 4);
  EXPECT_EQ(weight(model, "w"), 0.5);
  EXPECT_EQ(trainer.step(x(-1)), 0) << "no turn, and so nothing to train";
  EXPECT_EQ(trainer.step(x(0.75)), 1);
  EXPECT_EQ(weight(model, "w"), 0.25);
}

TEST_P(ControlFlow, ALoopTrainsToTheSameBitsWithinABudget) {
  constexpr int64_t width = 16384;
  ModelBuilder body;
  for (const char* name : {"turn", "going", "h"}) any_input(body, name);
  body.node("MeanVarianceNormalization", {"h"}, {"normal"}, Dict::of("axes", Shape{1}));
  body.node("Sin", {"normal"}, {"next"});
  for (const char* name : {"going", "next"}) body.output(name);
  ModelBuilder builder;
  builder.input("x", {1, 1});
  builder.initializer("w", counting({width}));
  builder.node("Mul", {"x", "w"}, {"start"});
  builder.node("Cast", {"x"}, {"count"}, Dict::of("to", onnx::code_of(DType::int64)));
  attach(builder.node("Loop", {"count", "", "start"}, {"y"}), "body", body);
  builder.output("y");
  const auto trained = [&] {
    const Graph model = load(builder);
    const Trainer trainer(model, plain_descent(1e6));
    for (const double turns : {40, 12, 48}) trainer.step(x(turns));
    return model.value(model.find("w")).tensor().values<double>();
  };

  // Each turn has several values as large as w.
  constexpr uint64_t budget = 32 * width * sizeof(float);
  runtime_.set_option("memory_budget", cat(budget));
  const Numbers bounded = trained();
  EXPECT_LE(runtime_.memory_usage().peak, budget);
  runtime_.set_option("memory_budget", "1GiB");
  EXPECT_TRUE(trained() == bounded);
  EXPECT_GT(runtime_.memory_usage().peak, budget);
  EXPECT_NE(bounded[0], 1);
}

TEST_P(ControlFlow, ABudgetThatStopsAtABranchSaysThatMoreMayBeNeeded) {
  ModelBuilder builder = branching_model("wide");
  builder.initializer("shape", integers({1, 1 << 20}));
  builder.node("Expand", {"x", "shape"}, {"repeated"});
  builder.node("Softmax", {"repeated"}, {"wide"});
  const Trainer trainer(load(builder), plain_descent(1));
  runtime_.set_option("memory_budget", "1MiB");
  EXPECT_TRUE(fails([&] { trainer.step(x(1)); }, TN_OUT_OF_MEMORY,
                    {"needs at least", "fork", "may need more"}));
}

TEST_P(ControlFlow, FittingAndEvaluatingFollowEachBatch) {
  ModelBuilder builder = branching_model();
  const Graph model = load(builder);
  const Dataset rows = dataset_of(runtime_, Dict::of("x", floats({4, 1}, {1, -1, 1, -1}), "labels",
                                                     floats({4, 1}, {5, -4, 5, -4})));
  const Trainer trainer(model,
                        Dict::of("optimizer", "sgd", "lr", 0.02, "batch_size", 1, "epochs", 150));
  EXPECT_EQ(trainer.evaluate(rows).at<double>("loss"), (3 * 3 + 5 * 5) / 2);
  trainer.fit(rows);
  EXPECT_THAT(weight(model, "w_1"), DoubleNear(5, 1e-3));
  EXPECT_THAT(weight(model, "w_2"), DoubleNear(2, 1e-3));
}

TEST_P(ControlFlow, RanksMayTakeDifferentBranches) {
  ModelBuilder builder = branching_model();
  const Graph models[] = {load(builder), load(builder)};
  Meeting meeting(2);
  const auto take_part = [&](uint32_t rank) {
    Instance<tn_communicator> communicator;
    *communicator.out() = Communicator::to_c(
        std::make_unique<ThreadCommunicator>(meeting, rank, runtime_, runtime_.host()));
    const Trainer trainer(models[rank], plain_descent(0.5).set("weight_decay", 1));
    trainer.set_communicator(*communicator.get());
    trainer.step(x(rank == 0 ? 2 : -2));
    trainer.step(x(1));  // neither has a gradient for w_2, so that does not decay
  };
  std::thread other(take_part, 1);
  take_part(0);
  other.join();
  for (const Graph& model : models) {
    EXPECT_EQ(weight(model, "w_1"), (2 - 0.5 * (2 / 2.0 + 2)) / 2 - 0.5 * 1);
    EXPECT_EQ(weight(model, "w_2"), 3 - 0.5 * (-12 / 2.0 + 3));
  }
}

TEST_P(ControlFlow, AStepHasTheDropoutMaskThatChoseItsPath) {
  ModelBuilder builder = branching_model("shifted");
  builder.initializer("one", floats({}, {1}));
  builder.node("Dropout", {"x"}, {"dropped"});
  builder.node("Sub", {"dropped", "one"}, {"shifted"});
  const Trainer trainer(load(builder), plain_descent(1e-30));
  std::set<double> losses;
  for (int step = 0; step < 24; ++step) losses.insert(trainer.step(x(1)));
  EXPECT_THAT(losses, ElementsAre(-9, 2));
}

TEST_P(ControlFlow, AStepUpdatesStatisticsOnce) {
  ModelBuilder builder = branching_model("normal");
  for (const char* name : {"scale", "bias", "mean", "variance"})
    builder.initializer(name, floats({1}, {1}));
  builder.node("BatchNormalization", {"x", "scale", "bias", "mean", "variance"}, {"normal"},
               Dict::of("momentum", 0.5));
  const Graph model = load(builder);
  Trainer(model, plain_descent(0.1)).step(Dict::of("x", floats({2, 1}, {4, 6})));
  EXPECT_EQ(weight(model, "mean"), 3);
}

TEST_P(ControlFlow, GradientsPassThroughWhatTheDataSelects) {
  ModelBuilder builder;
  builder.input("x", {1, 4});
  builder.initializer("w", floats({4}, {1, 2, 3, 4}));
  builder.node("NonZero", {"x"}, {"places"});
  builder.initializer("second", integers({}, {1}));
  builder.node("Gather", {"places", "second"}, {"columns"});
  builder.node("Gather", {"w", "columns"}, {"y"});
  builder.output("y");
  const Graph model = load(builder);
  EXPECT_EQ(Trainer(model, plain_descent(1)).step(Dict::of("x", floats({1, 4}, {0, 7, 0, -1}))), 3);
  EXPECT_TRUE(matches(model.value(model.find("w")).tensor(), floats({4}, {1, 1.5, 3, 3.5})));
}

TEST_P(ControlFlow, FunctionsAreCalledWithTheirAttributesOrTheDefaults) {
  ModelBuilder leak;
  onnx::AttributeProto& alpha = *leak.node("LeakyRelu", {"in"}, {"inner"}).add_attribute();
  alpha.set_name("alpha");
  alpha.set_ref_attr_name("slope");
  leak.node("Neg", {"inner"}, {"out"});

  ModelBuilder builder;
  onnx::FunctionProto& function = *builder.model().add_functions();
  function.set_domain("local");
  function.set_name("Leak");
  function.add_input("in");
  function.add_output("out");
  *function.mutable_node() = leak.graph().node();
  function.add_attribute_proto()->set_name("slope");
  function.mutable_attribute_proto(0)->set_f(0.5);
  builder.input("x", {1, 1});
  builder.node("Leak", {"x"}, {"inner"}).set_domain("local");
  builder.node("Leak", {"x"}, {"y"}, Dict::of("slope", 0.25)).set_domain("local");
  builder.output("inner");
  builder.output("y");
  const Dict outputs = Session(saved_and_loaded(load(builder))).run(x(-8));
  EXPECT_THAT(numbers(outputs, "inner"), ElementsAre(4));
  EXPECT_THAT(numbers(outputs, "y"), ElementsAre(2));

  function.mutable_node(1)->set_domain("local");
  function.mutable_node(1)->set_op_type("Leak");
  EXPECT_TRUE(fails([&] { load(builder); }, TN_INVALID, {"call itself"}));
}

TEST_P(ControlFlow, AnyValueCanBeFedAndOnlyWhatIsNeededIsAskedFor) {
  ModelBuilder builder;
  builder.input("x", {1, 1});
  builder.input("other", {1});
  builder.initializer("w", floats({1}, {2}));
  builder.node("Unknown", {"x"}, {"inner"});
  builder.node("Mul", {"inner", "w"}, {"y"});
  builder.node("Neg", {"other"}, {"z"});
  builder.output("y");
  builder.output("z");
  const Graph model = load(builder);
  const Tensor five = floats({1}, {5});
  const Session session(model.select({"y"}));
  EXPECT_THAT(numbers(session.run(Dict::of("inner", five)), "y"), ElementsAre(10));
  EXPECT_THAT(numbers(session.run(Dict::of("inner", five, "w", five)), "y"), ElementsAre(25));
  EXPECT_THAT(numbers(Session(model.select({"z"})).run(Dict::of("other", five)), "z"),
              ElementsAre(-5));
  EXPECT_TRUE(fails([&] { Session(model).run(Dict::of("inner", five)); }, TN_INVALID,
                    {"needs the input \"other\""}));
}

TEST_P(ControlFlow, ANodeOfAnotherDomainIsAPluginsOpWithItsGradient) {
  runtime_ = make_runtime({"custom_ops"});
  runtime_.set_option("executor", GetParam());
  ModelBuilder builder;
  onnx::OpsetProto& opset = *builder.model().add_opset_import();
  opset.set_domain("test");
  opset.set_version(1);
  builder.input("x", {1, 1});
  builder.initializer("w", floats({1}, {2}));
  builder.node("Mul", {"x", "w"}, {"product"});
  builder.node("cube", {"product"}, {"y"}).set_domain("test");
  builder.output("y");
  const Graph model = load(builder);
  EXPECT_EQ(Trainer(model, plain_descent(1)).step(x(1)), 8);
  EXPECT_EQ(weight(model, "w"), 2 - 12);
}

}  // namespace
}  // namespace tenon::test
