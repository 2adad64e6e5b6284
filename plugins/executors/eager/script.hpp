// A graph made ready to be interpreted for one set of input shapes: its nodes in the order to issue
// them, and what each is the last to read.
#pragma once

#include "common/execution/discipline.hpp"
#include "common/execution/input_types.hpp"
#include "recipe_book.hpp"

namespace tenon::eager {

struct Script {
  struct Line {
    NodeId node;
    Request request;  ///< with no op for an observation
    std::vector<ValueId> last_uses{};
  };

  Script(const Graph& model, Discipline asked, std::span<const Tensor> examples,
         const Backends& backends);

  Discipline discipline;
  Tensors inputs;  ///< placeholders
  Graph graph;     ///< specialised, and lowered until some backend takes each node
  std::vector<Line> lines;
  std::vector<ValueId> replaced;  ///< by value: the variable whose next value it is, or TN_NONE
  Dict report;                    ///< as tn_program.plan has it, but for what only a run can tell
};

}  // namespace tenon::eager
