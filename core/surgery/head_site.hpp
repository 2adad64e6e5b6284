// Where on a model a new head goes.
#pragma once

#include <tenon/graph.hpp>

namespace tenon::core {

/// In the metadata of a model that has been given a head: the name of its weight.
inline constexpr const char* fresh_head_key = "fresh_head";

enum class Pooling : uint8_t { none, flatten, mean, first };

struct HeadSite {
  ValueId value = TN_NONE;
  Tensor example{};  ///< a placeholder like it
  int64_t feature_axis = 0;
  Pooling pooling = Pooling::none;
  ValueId mask = TN_NONE;    ///< for a mean over tokens
  std::string activation{};  ///< the op that follows the head, if any
  std::string output = "logits";
  std::vector<std::string> other_outputs{};  ///< that stay
};

/// `at` is VALUE[:mean|first], and `sizes` are those of tn_dataset_sizes().
HeadSite site_at(const Graph& model, const std::string& at, const Dict& sizes);
HeadSite site_of_last_linear_layer(const Graph& model, const Dict& sizes);

}  // namespace tenon::core
