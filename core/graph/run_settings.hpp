// The settings of c/session.h: checked, and gathered from the places that may state them.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

/// An empty field is one that nobody has stated.
struct RunSettings {
  RunSettings() = default;
  explicit RunSettings(const Dict& stated);
  static RunSettings of_options(RuntimeRef runtime);
  static RunSettings of_model(const Graph& model);

  /// These, and for what they leave open, those of `weaker`.
  RunSettings over(const RunSettings& weaker) const;

  /// The model with the outputs that are asked for, and with no settings of its own.
  Graph select_outputs(const Graph& model) const;
  /// As tn_executor.load takes them.
  Dict for_executor() const;

  bool operator==(const RunSettings&) const = default;

  std::string outputs;
  std::vector<std::string> fetch;
  std::string execution;
  std::string stop_at;
};

/// After surgery: takes the values that the model has lost out of its saved settings.
void forget_lost_fetches(const Graph& model);

}  // namespace tenon::core
