#include "branches.hpp"

#include <set>

#include "common/onnx/conventions.hpp"
#include "standard_ops.hpp"

namespace tenon::onnx {
namespace {

/// Protobuf's parsers stop at 100 levels, of which an If takes three.
constexpr size_t most_paths = 24;
constexpr size_t most_conditions = 256;

/// A graph that draws random numbers updates their state.
bool is_fixed(const Graph& question) {
  return question.info().update_count == 0 &&
         std::ranges::none_of(question.inputs(),
                              [&](ValueId id) { return question.value(id).is_used(); });
}

/// What holds of both.
ValueType common_type(const Value& a, const Value& b) {
  ValueType type{a.dtype(), a->rank == b->rank};
  for (size_t axis = 0; type.has_shape && axis < a.shape().size(); ++axis) {
    type.shape.push_back(a.shape()[axis] == b.shape()[axis] ? a.shape()[axis] : -1);
    type.dim_names.push_back(a.dim_name(axis) == b.dim_name(axis) ? a.dim_name(axis) : "");
  }
  return type;
}

/// All three have the same inputs.
Graph either(const Graph& question, const Graph& yes, const Graph& no) {
  Graph graph(question.runtime());
  for (ValueId id = 0, copy = 0; id < question.value_count(); ++id)
    check(tn_graph_add_value(graph.get(), &question.value(id).raw(), &copy));
  for (NodeId id = 0; id < question.node_count(); ++id)
    check(tn_graph_add_node(graph.get(), &question.node(id).raw()));

  NodeSpec choice{.domain = default_domain,
                  .op = "If",
                  .version = default_opset,
                  .attrs = Dict::of("then_branch", yes, "else_branch", no, outer_input_count,
                                    question.inputs().size()),
                  .inputs = {question.outputs()[0]}};
  choice.inputs.insert(choice.inputs.end(), question.inputs().begin(), question.inputs().end());
  for (size_t index = 0; index < yes.outputs().size(); ++index) {
    choice.outputs.push_back(graph.add_result(
        "", common_type(yes.value(yes.outputs()[index]), no.value(no.outputs()[index]))));
  }
  graph.add_node(choice);
  for (size_t index = 0; index < choice.outputs.size(); ++index)
    graph.add_output(yes.info().output_names[index], choice.outputs[index]);
  graph.metadata().merge(yes.metadata());
  return graph;
}

class Explorer {
 public:
  explicit Explorer(const std::function<Stage(const Answers&)>& lower) : lower_(lower) {}

  Graph explore() {
    const Stage stage = lower_(answers_);
    if (++(stage.is_question ? conditions_ : paths_) >
        (stage.is_question ? most_conditions : most_paths)) {
      fail(TN_UNSUPPORTED, "its data can take over ", most_paths,
           " paths through its branches and loops; save it as .tnn");
    }
    if (!stage.is_question) return stage.graph;
    // The way out of a loop comes first, so that its turns are counted as they are found.
    const Graph no = attempt(false);
    if (!no) return after(true);
    const Graph yes = attempt(true);
    return yes ? either(stage.graph, yes, no) : no;
  }

  const std::set<std::string>& failures() const { return failures_; }

 private:
  Graph after(bool answer) {
    answers_.push_back(answer);
    return explore();
  }

  /// Empty if the model fails on that path.
  Graph attempt(bool answer) {
    const size_t depth = answers_.size();
    Graph graph;
    try {
      graph = after(answer);
    } catch (const Error& error) {
      if (error.code() != TN_INVALID) throw;
      failures_.insert(error.what());
    }
    answers_.resize(depth);
    return graph;
  }

  const std::function<Stage(const Answers&)>& lower_;
  Answers answers_;
  size_t paths_ = 0;
  size_t conditions_ = 0;
  std::set<std::string> failures_;
};

}  // namespace

Stage follow(const Graph& model, std::span<const Tensor> examples, const Answers& answers) {
  Graph unanswered;
  auto next = answers.begin();
  const auto answer = [&](const Graph& question) {
    if (is_fixed(question)) return question.replay(examples)[0];
    const Value asked = question.value(question.outputs()[0]);
    if (asked.dtype() != DType::boolean || element_count(asked.shape()) != 1)
      fail(TN_UNSUPPORTED, "its data decide a shape or an index, which only .tnn can hold");
    if (next != answers.end())
      return Tensor::filled(model.runtime(), DType::boolean, to_shape(asked.shape()), *next++);
    if (!unanswered) unanswered = question;
    fail(TN_CANCELLED, "the path ends here");
  };
  try {
    return {model.specialize_path(examples, answer)};
  } catch (const Error& error) {
    if (error.code() != TN_CANCELLED || !unanswered) throw;
    return {unanswered, true};
  }
}

Graph with_branches(const std::function<Stage(const Answers&)>& lower) {
  Explorer explorer(lower);
  Graph graph = explorer.explore();
  for (const std::string& failure : explorer.failures())
    graph.runtime().log(TN_LOG_WARNING, "the saved model goes on where this would stop: ", failure);
  return graph;
}

}  // namespace tenon::onnx
