#include "graph/usual_inputs.hpp"

namespace tenon::core {
namespace {

bool has_usual_value(std::string_view input) {
  return input == attention_mask_name || input == "token_type_ids" || input == "position_ids" ||
         is_past(input);
}

struct Tokens {
  int64_t rows = 0;
  int64_t length = 0;
  int64_t earlier = 0;  ///< in the past that is given
};

/// No rows if nothing looks like a batch of tokens.
Tokens tokens_in(std::span<const NamedTensor> offered) {
  Tokens tokens;
  for (const auto& [name, tensor] : offered) {
    const std::string_view input = name;
    if (is_past(input) && tensor.rank() >= 3) tokens.earlier = tensor.dim(-2);
    if (has_usual_value(input) || tensor.rank() < 2 || (tokens.rows && input != "input_ids"))
      continue;
    tokens.rows = tensor.dim(0);
    tokens.length = tensor.dim(1);
  }
  return tokens;
}

/// Empty if the declaration leaves it unclear.
Tensor usual_value(RuntimeRef runtime, const Value& input, const Tokens& tokens) {
  const std::string name = input.name();
  const DType dtype = input.dtype() == DType::unknown ? DType::int64 : input.dtype();
  if (is_past(name)) {
    // [rows, heads, earlier tokens, width]
    Shape shape = to_shape(input.shape());
    if (shape.size() < 3 || shape[shape.size() - 2] > 0) return {};
    shape[0] = tokens.rows;
    shape[shape.size() - 2] = 0;
    return std::ranges::count(shape, -1) ? Tensor() : Tensor::empty(runtime, dtype, shape);
  }
  if (input->rank >= 0 && input->rank != 2) return {};
  if (name == attention_mask_name)
    return Tensor::filled(runtime, dtype, {tokens.rows, tokens.earlier + tokens.length}, 1);
  Shape values(element_count(Shape{tokens.rows, tokens.length}));
  for (int64_t index = 0; name == "position_ids" && index < std::ssize(values); ++index)
    values[index] = tokens.earlier + index % tokens.length;
  return Tensor::from(runtime, {tokens.rows, tokens.length}, values, dtype);
}

}  // namespace

const char* main_input(const Graph& model) {
  std::vector<const char*> needed;
  for (const ValueId id : model.inputs()) {
    const char* name = model.value(id)->name;
    if (model.inputs().size() == 1 || !has_usual_value(name)) needed.push_back(name);
  }
  return needed.size() == 1 ? needed[0] : "";
}

void add_usual_inputs(const Graph& model, std::vector<NamedTensor>& offered) {
  if (offered.size() >= model.inputs().size()) return;
  for (NamedTensor& item : offered) {
    if (!*item.name) item.name = main_input(model);
  }
  const Tokens tokens = tokens_in(offered);
  for (const ValueId id : model.inputs()) {
    const Value input = model.value(id);
    const auto is_this = [&](const NamedTensor& item) { return input.name() == item.name; };
    if (!tokens.rows || !has_usual_value(input->name) || std::ranges::any_of(offered, is_this))
      continue;
    if (Tensor value = usual_value(model.runtime(), input, tokens))
      offered.push_back({input->name, std::move(value)});
  }
}

}  // namespace tenon::core
