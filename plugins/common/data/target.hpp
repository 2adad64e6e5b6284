// What a model predicts, as its metadata records it.
#pragma once

#include <tenon/graph.hpp>

namespace tenon {

/// One of some classes; or else a number, of which the model gives (number - mean) / deviation.
struct Target {
  std::string name{};
  std::vector<std::string> classes{};
  double mean = 0;
  double deviation = 1;

  static Target saved_in(const Graph& model);
  void save_in(const Graph& model) const;
};

/// The last extent of a model's only output; negative where that is not known.
int64_t output_width(const Graph& model);

/// The names of the model's classes once it is trained on `source`, which has the classes `found`.
/// Those that it has stay if they cover these. Fails if it has too few outputs, and logs the rest.
std::vector<std::string> classes_for_training(const Graph& model, const std::string& source,
                                              const std::vector<std::string>& found);

/// The names that it has; or, if it has none, those that training would give it.
std::vector<std::string> classes_for_evaluation(const Graph& model, const std::string& source,
                                                const std::vector<std::string>& found);

}  // namespace tenon
