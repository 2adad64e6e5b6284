// What shape rules check with. Kernels trust whatever passes, and the core puts the names of the
// node and the op before each message.
#pragma once

#include <tenon/plugin/op.hpp>

#include "common/checked_sizes.hpp"

namespace tenon::standard {

using Names = std::vector<std::string_view>;

/// The call has `inputs` inputs, then perhaps `optional_inputs` more, and just these attributes.
void check_signature(const Call& call, size_t inputs, const Names& attributes = {},
                     size_t optional_inputs = 0);

enum class Types { any, number, floating, integer, boolean };

/// The tensors that are not left out have one element type, which is among `allowed`.
void check_types(Types allowed, std::span<const Tensor> tensors);
void check_types(Types allowed, std::initializer_list<Tensor> tensors);

/// `what` names the operand, as in "the bias". One that is left out passes.
void check_shape(const char* what, const Tensor& tensor, ShapeView shape);
void check_operand(const char* what, const Tensor& tensor, DType dtype, ShapeView shape);
void check_least_rank(const char* what, const Tensor& tensor, int64_t rank);

bool broadcasts_to(ShapeView from, ShapeView to);

/// The attribute "axis", from 0.
int64_t axis_attr(const Call& call, int64_t rank);
/// The attribute "axes", each from 0 and none twice, in the order given.
Shape axes_attr(const Call& call, int64_t rank);
/// A list of `count` items, none less than `least`.
Shape list_attr(const Call& call, const char* key, size_t count,
                int64_t least = std::numeric_limits<int64_t>::min());
/// A finite number from `least` to `most`.
double number_attr(const Call& call, const char* key,
                   double least = -std::numeric_limits<double>::infinity(),
                   double most = std::numeric_limits<double>::infinity());

/// The shape rule of an op on single elements: `inputs` operands of one type, which broadcast.
Rule elementwise(size_t inputs, Types allowed, const Names& attributes = {});

}  // namespace tenon::standard
