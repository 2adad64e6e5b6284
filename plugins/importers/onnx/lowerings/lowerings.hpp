// ONNX's ops, each declared by its lowering to the standard ops. In a rule, call.version() is the
// model's opset. An operand that must be known is read with values() or item(), which cut the
// plan if it is known only at run time.
#pragma once

#include <optional>
#include <tenon/ops.hpp>
#include <tenon/plugin/op.hpp>

#include "common/checked_sizes.hpp"
#include "common/lowering/formulas.hpp"
#include "common/lowering/rearranging.hpp"
#include "common/lowering/shapes.hpp"

namespace tenon::onnx {

using namespace lowering;

void add_lowerings(const Registrar& registrar);

/// All that a rule understands. A node with more is refused, so nothing is ever ignored.
struct Signature {
  const char* op;
  size_t max_inputs;
  std::initializer_list<std::string_view> attributes{};
  int64_t since = 1;  ///< the first opset whose rules it follows
};

inline constexpr size_t any_number = SIZE_MAX;

void declare(const Registrar& registrar, const Signature& signature, Rule rule);
/// For an op of one input and no attributes.
void declare_unary(const Registrar& registrar, const char* op, Tensor (*rule)(const Tensor&));

// One for each file of this folder.
void add_activations(const Registrar& registrar);
void add_arithmetic(const Registrar& registrar);
void add_constants(const Registrar& registrar);
void add_control(const Registrar& registrar);
void add_indexing(const Registrar& registrar);
void add_layers(const Registrar& registrar);
void add_reductions(const Registrar& registrar);
void add_selection(const Registrar& registrar);
void add_sequences(const Registrar& registrar);
void add_spatial(const Registrar& registrar);
void add_views(const Registrar& registrar);

/// The elements of an operand that must be known.
Shape integers(const Call& call, size_t input);
/// A list that older opsets give as an attribute and newer ones as an operand.
std::optional<Shape> integers(const Call& call, size_t input, const char* attribute);
/// A text attribute that is one of `choices`; the first is the default.
std::string choice(const Call& call, const char* attribute,
                   std::initializer_list<std::string_view> choices);

}  // namespace tenon::onnx
