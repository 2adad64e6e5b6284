// Fitting a model to a new job. c/surgery.h has the contracts.
#pragma once

#include <tenon/graph.hpp>

namespace tenon {

inline Graph open_batch(const Graph& model) {
  Graph opened;
  check(tn_model_open_batch(model.get(), opened.out()));
  return opened;
}

/// `at` is empty, or as in "last_hidden_state:mean".
inline Graph with_head(const Graph& model, int64_t classes, const std::string& at = {},
                       const Dict& sizes = {}) {
  Graph result;
  check(tn_model_with_head(model.get(), classes, or_null(at), sizes.get(), result.out()));
  return result;
}

}  // namespace tenon
