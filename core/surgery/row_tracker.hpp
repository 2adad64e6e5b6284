// Following a batch's rows through standard ops, to show that none of them mixes one with another.
#pragma once

#include <optional>
#include <tenon/builder.hpp>
#include <unordered_map>

namespace tenon::core {

/// Where a tensor has the rows: `axis` is `outer` runs, each of an equal share of every row.
struct RowPlace {
  int64_t axis = 0;
  int64_t outer = 1;

  bool operator==(const RowPlace&) const = default;
};

/// Where `rows` rows are after a reshape; nowhere if it cuts across them. A single row fits in
/// several places, of which this is the likeliest.
std::optional<RowPlace> place_after_reshape(ShapeView from, RowPlace place, ShapeView to,
                                            int64_t rows);

class RowTracker {
 public:
  explicit RowTracker(int64_t rows) : rows_(rows) {}

  /// An input whose first axis is the rows.
  void start_at(const Tensor& input) { places_[input.get()] = RowPlace{}; }
  /// For a tensor of a trace that is still open; nowhere if it does not depend on the rows. Fails
  /// if an op on the way may mix them.
  std::optional<RowPlace> place_of(const Tensor& tensor);

 private:
  std::optional<RowPlace> follow(const Call& call, const Tensor& result);

  int64_t rows_;
  std::unordered_map<const tn_tensor*, std::optional<RowPlace>> places_;
};

}  // namespace tenon::core
