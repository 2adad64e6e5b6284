// A model's first output, in the terms of the data that it was trained on.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::launcher {

/// What a model's metadata says of that output. By default, nothing.
class Predictions {
 public:
  Predictions() = default;
  explicit Predictions(const Graph& model);

  bool names_classes() const { return !classes_.empty(); }
  bool names_a_number() const { return classes_.empty() && !target_.empty(); }

  /// Undoes the standardising of a numeric target.
  void restore_units(Dict& outputs) const;

  // `files` names the rows, or is empty. Classes lie on the last axis, as logits or probabilities.

  /// A line for each of the `top` likeliest classes of each row.
  void print_classes(const Dict& outputs, int64_t top, const std::vector<std::string>& files) const;
  /// What a spreadsheet gets: the `top` classes with their probabilities, or with 0 the numbers.
  Dict columns(const Dict& outputs, int64_t top, const std::vector<std::string>& files) const;

 private:
  struct Guess {
    std::string name;
    double probability;
  };

  /// For each row, the likeliest first.
  std::vector<std::vector<Guess>> guesses(const Dict& outputs, int64_t top) const;

  std::string target_;
  std::vector<std::string> classes_;
  double mean_ = 0;
  double deviation_ = 1;
  bool ends_in_sigmoid_ = false;
};

}  // namespace tenon::launcher
