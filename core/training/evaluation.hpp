// Judging a model, in inference mode, over a whole dataset.
#pragma once

#include <map>

#include "graph/execution.hpp"
#include "training/cancellation.hpp"
#include "training/objective.hpp"

namespace tenon::core {

class Evaluation {
 public:
  /// Whatever is wrong with the data or unsupported in the model shows here.
  Evaluation(const Graph& model, const Settings& settings, const tn_executor& executor,
             BatchReader data);

  /// Fails if the memory budget is too small for it.
  void check_budget(const Graph& model);

  /// The figures of tn_trainer_evaluate().
  Dict run(const Cancellation& cancellation);

 private:
  struct Scorer {
    Graph graph;  ///< its outputs are named after the fields of Score
    LoadedProgram program;
  };

  void prepare(const Graph& model, const tn_executor& executor, int64_t rows);

  BatchReader data_;
  Objective objective_;
  int64_t batch_size_;
  int64_t classes_ = 0;
  std::map<int64_t, Scorer> scorers_;  ///< by the rows in a batch
};

}  // namespace tenon::core
