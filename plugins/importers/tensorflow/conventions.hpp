// How a graph holds TensorFlow's nodes: the translator writes this, and the lowerings read it.
#pragma once

#include <tenon/dtype.hpp>

namespace tenon::tensorflow {

inline constexpr const char* domain = "tf";

/// Stands for a node that runs only if its branch is taken, or after another has had its effect.
/// Its inputs are that node's operands and then what it waits for, and it has that node's
/// attributes besides these two.
inline constexpr const char* guarded_op = "_Guarded";
inline constexpr const char* guarded_op_name = "_op";
inline constexpr const char* guarded_operand_count = "_operands";

/// Stands for a value that could not be read. Using it is refused with its attribute "reason".
inline constexpr const char* unavailable_op = "_Unavailable";

/// Batch norm that the file spells out in arithmetic. It takes x, the scale and the offset, which
/// may be left out, the mean and the variance. Its attributes are "epsilon", and the "shape" in
/// which those vectors broadcast against x.
inline constexpr const char* spelled_batch_norm_op = "_BatchNorm";

/// An attribute that is a type holds TensorFlow's number for it. Unknown where Tenon lacks it.
DType dtype_or_unknown(int64_t code);
/// The same, but fails with TN_UNSUPPORTED.
DType dtype_from(int64_t code);

}  // namespace tenon::tensorflow
