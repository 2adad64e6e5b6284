// How raw values become a model's input: (value * scale - mean) / std.
#pragma once

#include <optional>
#include <tenon/graph.hpp>

namespace tenon {

/// From 0..255 to 0..1.
inline constexpr double byte_scale = 1.0 / 255;

/// Each part may be left unsaid.
struct Recipe {
  std::optional<double> scale{};
  std::vector<double> mean{};       ///< one value, or one for each channel
  std::vector<double> deviation{};  ///< likewise
  std::string layout{};             ///< of the file's rows: "nchw" or "nhwc"
  std::string made_for{};           ///< in a saved recipe, the type of the values it was used on

  static Recipe from_options(const Dict& options);
  static Recipe saved_in(const Graph& model);
  void save_in(const Graph& model) const;

  /// Takes from `other` what this leaves unsaid.
  void complete_from(const Recipe& other);
  double mean_of(int64_t channel) const;
  double deviation_of(int64_t channel) const;
  /// What it does, to end a sentence with: ", scaled from 0..255 to 0..1, with mean=0.5".
  std::string description() const;
  bool changes_values() const { return scale || !mean.empty() || !deviation.empty(); }
  bool empty() const { return !changes_values() && layout.empty(); }
};

/// As the options would give it: "scale=0.5,mean=1/2".
std::string to_string(const Recipe& recipe);

/// The input that a recipe is for; TN_NONE if the model has none that is floating-point.
ValueId prepared_input(const Graph& model);

}  // namespace tenon
