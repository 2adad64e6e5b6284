#include <cmath>
#include <tenon/trainer.hpp>

#include "graph_text.hpp"

namespace tenon::test {
namespace {

class TensorFlowControl : public TensorFlowTest {
 protected:
  Dict scalar(double x) const { return Dict::of("x", tensor({}, {x})); }
};

const std::string float_items = attr("element_dtype", "type: DT_FLOAT");

std::string enter(const std::string& name, const std::string& input) {
  return node(name, "Enter", {input}, attr("frame_name", "s: 'loop'"));
}

/// A value that the loop carries: NAME inside its body, and NAME/exit after it.
std::string carried(const std::string& name, const std::string& first, const std::string& next) {
  return enter(name + "/enter", first) +
         node(name + "/merge", "Merge", {name + "/enter", name + "/next"}) +
         node(name + "/switch", "Switch", {name + "/merge", "go"}) +
         node(name, "Identity", {name + "/switch:1"}) +
         node(name + "/next", "NextIteration", {next}) +
         node(name + "/exit", "Exit", {name + "/switch"});
}

TEST_F(TensorFlowControl, SwitchAndMergeRunOnlyTheBranchThatIsTaken) {
  const Graph graph =
      load(placeholder("x", {}) + floats("zero", {}, {0}) +
           node("is_small", "Less", {"x", "zero"}) + node("switch", "Switch", {"x", "is_small"}) +
           node("small", "Identity", {"switch:1"}) + floats("floor", {}, {-1}, {"^small"}) +
           node("root", "Sqrt", {"switch"}) + node("y", "Merge", {"floor", "root"}));
  EXPECT_EQ(graph.output_names(), Names{"y"});
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(9)), {}, {3}));
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(-9)), {}, {-1}));
  EXPECT_TRUE(holds(fetch(graph, "y:1", scalar(9)), {}, {1}));
}

/// y = [x^2, x^3, x^4]
std::string powers_in_a_frame() {
  return placeholder("x", {}) + ints("zero", {}, {0}) + ints("three", {}, {3}) +
         node("array", "TensorArrayV3", {"three"}, attr("dtype", "type: DT_FLOAT")) +
         enter("limit", "three") + enter("factor", "x") + enter("handle", "array") +
         carried("i", "zero", "i1") + carried("h", "x", "product") +
         carried("flow", "array:1", "write") + node("less", "Less", {"i/merge", "limit"}) +
         node("go", "LoopCond", {"less"}) + ints("one", {}, {1}, {"^i"}) +
         node("i1", "Add", {"i", "one"}) + node("product", "Mul", {"h", "factor"}) +
         node("write", "TensorArrayWriteV3", {"handle", "i", "product", "flow"}) +
         ints("all", {3}, {0, 1, 2}) +
         node("y", "TensorArrayGatherV3", {"array", "all", "flow/exit"});
}

/// h = h w + x[i] for each row of x, from h = 0, as Keras writes a recurrent layer. Needs x and w.
std::string recurrence() {
  const Names state{"i", "h", "rows", "w"};
  const std::string library =
      function(
          "goes_on", state,
          node("size", "TensorListLength", {"rows"}) + node("less", "Less", {"i", "size:length:0"}),
          {"less:z:0"}) +
      function("step", state,
               ints("one", {}, {1}) + node("next", "AddV2", {"i", "one:output:0"}) +
                   node("row", "TensorListGetItem", {"rows", "i", "one:output:0"}) +
                   node("product", "Mul", {"h", "w"}) +
                   node("sum", "AddV2", {"product:z:0", "row:item:0"}),
               {"next:z:0", "sum:z:0", "rows", "w"});
  return ints("zero", {}, {0}) + ints("any", {}, {-1}) + node("start", "ZerosLike", {"w"}) +
         node("unused", "TensorListReserve", {"any", "zero"}, float_items) +
         node("list", "TensorListFromTensor", {"x", "any"}) +
         node("loop", "While", {"zero", "start", "list", "w"},
              function_attr("cond", "goes_on") + function_attr("body", "step")) +
         node("y", "Identity", {"loop:1"}) + node("loop/Identity", "Identity", {"loop"}) +
         node("rest", "Identity", {"loop:2"}, attr("T", "type: DT_VARIANT")) + "library {" +
         library + "}";
}

/// y = sum(x w) if x < limit, and else exp of that. Needs x, w and limit.
std::string branches() {
  return node("is_small", "Less", {"x", "limit"}) + node("product", "Mul", {"x", "w"}) +
         node("total", "Sum", {"product", "first"}) + ints("first", {}, {0}) +
         node("switch", "Switch", {"total", "is_small"}) + node("power", "Exp", {"switch"}) +
         node("y", "Merge", {"power", "switch:1"});
}

TEST_F(TensorFlowControl, AFrameWithATensorArrayIsALoop) {
  const Graph graph = load(powers_in_a_frame());
  EXPECT_EQ(graph.output_names(), Names{"y"});
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(2)), {3}, {4, 8, 16}));
}

TEST_F(TensorFlowControl, WhileWithATensorListRunsAsOftenAsTheDataSay) {
  const std::string library =
      function("is_small", {"h", "list"},
               floats("ten", {}, {10}) + node("less", "Less", {"h", "ten:output:0"}),
               {"less:z:0"}) +
      function("twice", {"h", "list"},
               node("sum", "AddV2", {"h", "h"}) + node("push", "TensorListPushBack", {"list", "h"}),
               {"sum:z:0", "push:output_handle:0"});
  const Graph graph = load(
      placeholder("x", {}) + ints("shape", {0}, {}) + ints("any", {}, {-1}) +
      node("list", "EmptyTensorList", {"shape", "any"}, float_items) +
      node("loop", "While", {"x", "list"},
           function_attr("cond", "is_small") + function_attr("body", "twice")) +
      node("y", "TensorListStack", {"loop:1", "shape"}, float_items) + "library {" + library + "}");
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(2)), {3}, {2, 4, 8}));
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(7)), {1}, {7}));
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(11)), {0}, {}));
}

TEST_F(TensorFlowControl, IfAndCaseCallOneFunction) {
  const std::string library = function("negate", {"v"}, node("r", "Neg", {"v"}), {"r:y:0"}) +
                              function("square", {"v"}, node("r", "Square", {"v"}), {"r:y:0"});
  const Graph graph =
      load(placeholder("x", {}) + floats("three", {}, {3}) +
           node("index", "Cast", {"x"}, attr("DstT", "type: DT_INT32")) +
           node("if", "StatelessIf", {"x", "three"},
                function_attr("then_branch", "negate") + function_attr("else_branch", "square")) +
           node("case", "Case", {"index", "three"},
                attr("branches", "list { func { name: 'negate' } func { name: 'square' } }")) +
           "library {" + library + "}");
  EXPECT_TRUE(holds(fetch(graph, "if", scalar(1)), {}, {-3}));
  EXPECT_TRUE(holds(fetch(graph, "if", scalar(0)), {}, {9}));
  EXPECT_TRUE(holds(fetch(graph, "case", scalar(0)), {}, {-3}));
  EXPECT_TRUE(holds(fetch(graph, "case", scalar(-5)), {}, {9}));
}

TEST_F(TensorFlowControl, AnAssertionThatIsWaitedForStopsTheRun) {
  const Graph graph =
      load(placeholder("x", {}) + floats("zero", {}, {0}) + node("ok", "Greater", {"x", "zero"}) +
           node("why", "Const", {},
                attr("value", "tensor { dtype: DT_STRING string_val: 'x is too low' }")) +
           node("check", "Assert", {"ok", "why"}) + node("y", "Sqrt", {"x", "^check"}));
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(4)), {}, {2}));
  EXPECT_TRUE(
      fails([&] { fetch(graph, "y", scalar(-4)); }, TN_INVALID, {"\"check\"", "x is too low"}));
  EXPECT_TRUE(holds(fetch(saved(graph), "y", scalar(4)), {}, {2}));
}

TEST_F(TensorFlowControl, GradientsPassThroughLoopsAndBranches) {
  expect_gradients(powers_in_a_frame(), {positive({})});
  expect_gradients(placeholder("x", {3, 2}) + placeholder("w", {2}) + recurrence(),
                   {{{3, 2}}, {{2}}});
  for (const double limit : {-9, 9}) {
    expect_gradients(
        placeholder("x", {}) + placeholder("w", {2}) + placeholder("limit", {}) + branches(),
        {{{}}, {{2}}, given({}, {limit})});
  }
}

TEST_F(TensorFlowControl, AWeightThatALoopReadsIsTrained) {
  // h = w^2 + w + 1 = 7, and dh/dw = 5.
  const Graph graph = load(placeholder("x", {3, 1}) + floats("w", {1}, {2}) + recurrence());
  const Trainer trainer(graph, Dict::of("loss", "output", "optimizer", "sgd", "lr", "0.1"));
  EXPECT_EQ(trainer.step(Dict::of("x", tensor({3, 1}, {1, 1, 1}))), 7);
  EXPECT_TRUE(holds(fetch(graph, "w"), {1}, {1.5}));
}

TEST_F(TensorFlowControl, ABranchThatTheDataDecideIsSavedAsAnIf) {
  const Graph copy = saved(load(placeholder("x", {}) + floats("w", {2}, {1, 2}) +
                                floats("limit", {}, {0}) + branches()));
  EXPECT_TRUE(holds(fetch(copy, "y", scalar(-1)), {}, {-3}));
  EXPECT_TRUE(holds(fetch(copy, "y", scalar(1)), {}, {std::exp(3)}));
  size_t weights = 0;
  for (ValueId id = 0; id < copy.value_count(); ++id)
    weights += copy.value(id)->kind == TN_VALUE_VARIABLE ? 1 : 0;
  EXPECT_EQ(weights, 1);
}

TEST_F(TensorFlowControl, ATnnFileKeepsALoopForAnyLength) {
  save_model(load(placeholder("x", {-1, 1}) + floats("w", {1}, {2}) + recurrence()),
             dir_ / "m.tnn");
  const Graph copy = load_model(runtime_, dir_ / "m.tnn");
  EXPECT_TRUE(holds(fetch(copy, "y", Dict::of("x", tensor({3, 1}, {1, 1, 1}))), {1}, {7}));
  EXPECT_TRUE(holds(fetch(copy, "y", Dict::of("x", tensor({2, 1}, {1, 1}))), {1}, {3}));
}

TEST_F(TensorFlowControl, ALoopWithNoBoundCannotBeSavedAsOnnx) {
  const Graph graph = load(placeholder("x", {}) + floats("ten", {}, {10}) + enter("limit", "ten") +
                           carried("h", "x", "twice") + node("less", "Less", {"h/merge", "limit"}) +
                           node("go", "LoopCond", {"less"}) + node("twice", "Add", {"h", "h"}));
  EXPECT_TRUE(holds(fetch(graph, "h/exit", scalar(3)), {}, {12}));
  EXPECT_TRUE(fails([&] { saved(graph); }, TN_UNSUPPORTED, {"paths", ".tnn"}));
}

TEST_F(TensorFlowControl, AFunctionNamesTheOutputsOfAnotherThatIsItsOp) {
  const Graph graph =
      load(placeholder("x", {}) + node("y", "outer", {"x"}) + "library {" +
           function("pair", {"v"}, node("r", "Neg", {"v"}), {"v", "r:y:0"}) +
           function("outer", {"v"}, node("call", "pair", {"v"}), {"call:out1:0"}) + "}");
  EXPECT_TRUE(holds(fetch(graph, "y", scalar(3)), {}, {-3}));
}

TEST_F(TensorFlowControl, AFunctionThatCallsItselfIsRefused) {
  const auto call = [](const char* input) {
    return node("call", "PartitionedCall", {input}, function_attr("f", "again"));
  };
  EXPECT_TRUE(fails(
      [&] {
        load(placeholder("x", {}) + call("x") + "library {" +
             function("again", {"v"}, call("v"), {"call:output:0"}) + "}");
      },
      TN_UNSUPPORTED, {"calls itself"}));
}

}  // namespace

}  // namespace tenon::test
