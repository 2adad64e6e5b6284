// What the user asked of the zoo.
#pragma once

#include <map>
#include <optional>
#include <tenon/dict.hpp>

namespace tenon::zoo {

/// The keys of one model, and the sizes of the data that it is for.
class Request {
 public:
  /// `settings` is "key=value,...", and its keys must be among `known`.
  Request(std::string_view settings, std::span<const std::string_view> known, Dict sizes);

  /// As tn_dataset_sizes() gives them; empty without data.
  const Dict& sizes() const { return sizes_; }

  /// Positive numbers, as in "64x64".
  std::optional<Shape> extents(const std::string& key) const;
  /// One positive number.
  std::optional<int64_t> count(const std::string& key) const;
  /// At least 0, which is the default, and less than 1.
  double rate(const std::string& key) const;

 private:
  std::map<std::string, std::string> values_;
  Dict sizes_;
};

}  // namespace tenon::zoo
