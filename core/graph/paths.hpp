// Models whose shapes or branches depend on their data.
//
// A path is what specialising makes of a model for one series of answers to the values that its
// lowerings ask for. Paths that have been taken are kept as a tree of pieces: a run computes a
// piece, and the value that the piece ends with selects the next. Only an answer that is new has
// the model specialised again, and what has been computed by then is not computed twice.
#pragma once

#include <list>
#include <memory>

#include "graph/cutter.hpp"
#include "graph/execution.hpp"

namespace tenon::core {

/// The key of a plan's report that names the nodes which asked for a value.
inline constexpr const char* data_dependent_key = "data_dependent";

class Paths {
 public:
  /// The model is specialised under `mode`. With Extent::all it is for run() and plan(); with
  /// Extent::needed, for specialize(). `settings` are for the executor.
  Paths(Graph model, const tn_mode& mode, const tn_executor& executor, Cutter::Extent extent,
        Dict settings = {});

  Tensors run(std::span<const Tensor> inputs, Watch* watch = nullptr);
  /// The pieces' reports as one. It runs all but the last; given placeholders, none.
  Dict plan(std::span<const Tensor> inputs);

  /// As Graph::specialize(), for the path that these values take: the very same graph for as long
  /// as the path is kept. No variable is updated. Empty if it needs a value and has placeholders.
  Graph specialize(std::span<const Tensor> inputs);

  /// Whether specialize() would look at the elements of inputs like these.
  bool needs_values(std::span<const Tensor> inputs);

  /// The names of the nodes that have asked for a value so far.
  const std::vector<std::string>& askers() const { return askers_; }

 private:
  struct Program {
    Graph graph;
    std::optional<LoadedProgram> loaded{};
    std::list<Program*>::iterator recency{};
  };
  struct Stage;
  using Branches = std::unordered_map<std::string, Stage*>;
  struct Stage {
    Piece piece;  ///< without its graph
    Program* program = nullptr;
    Branches next{};  ///< by the answer
    Graph whole{};    ///< at a path's end, for specialize()
  };
  class Walk;

  Stage& add_stage(Piece piece);
  const LoadedProgram& load(Program& program);
  void make_room();

  const Graph model_;
  const tn_mode mode_;
  const tn_executor& executor_;
  const Cutter::Extent extent_;
  const Dict settings_;
  std::unordered_map<std::string, Program> programs_;  ///< by key_of() the graph
  std::list<Program*> loaded_;                         ///< the last used first
  std::deque<Stage> stages_;
  Branches roots_;  ///< by the inputs' types and shapes
  size_t path_count_ = 0;
  std::vector<std::string> askers_;
};

/// Any model, in inference mode. It is left to the executor whole, unless that proves to need
/// values.
class ModelProgram {
 public:
  ModelProgram(const tn_executor& executor, const Graph& model, const Dict& settings)
      : executor_(executor),
        model_(model),
        settings_(settings),
        whole_(executor, model, settings) {}

  Tensors run(std::span<const Tensor> inputs, Watch* watch);
  Dict plan(std::span<const Tensor> inputs);

 private:
  template <class Use>
  auto with_either(Use use);

  const tn_executor& executor_;
  Graph model_;
  Dict settings_;
  LoadedProgram whole_;
  std::unique_ptr<Paths> paths_;
};

}  // namespace tenon::core
