// The inputs that exporters give a language model beside its token ids, and that data often lacks.
#pragma once

#include "graph/signature.hpp"

namespace tenon::core {

inline constexpr const char* attention_mask_name = "attention_mask";

/// Whether an input holds the keys or values of earlier tokens.
inline bool is_past(std::string_view input) { return input.starts_with("past_key_values"); }

/// What a tensor without a name stands for: the only input, or the only one that has no usual
/// value.
/// "" if there is no such input.
const char* main_input(const Graph& model);

/// Adds those that the model takes and `offered` lacks. A tensor without a name becomes the one
/// input that has no usual value.
void add_usual_inputs(const Graph& model, std::vector<NamedTensor>& offered);

}  // namespace tenon::core
