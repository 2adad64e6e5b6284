// The matrix product.
#include "checks.hpp"
#include "formulas.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

Results matmul_shape(const Call& call) {
  check_signature(call, 2, {"transpose_a", "transpose_b"});
  check_types(Types::number, call.inputs());
  const Tensor& a = call[0];
  const Tensor& b = call[1];
  check_least_rank("the first operand", a, 2);
  check_least_rank("the second operand", b, 2);
  const bool transpose_a = call.attr<bool>("transpose_a");
  const bool transpose_b = call.attr<bool>("transpose_b");
  const int64_t columns = a.dim(transpose_a ? -2 : -1);
  const int64_t rows = b.dim(transpose_b ? -1 : -2);
  require(columns == rows, a, transpose_a ? " transposed" : "", " has ", columns, " columns, but ",
          b, transpose_b ? " transposed" : "", " has ", rows, " rows");
  return like(a, joined(broadcast_shapes(leading_extents(a), leading_extents(b)),
                        Shape{a.dim(transpose_a ? -1 : -2), b.dim(transpose_b ? -2 : -1)}));
}

/// The rows of all of x's matrices, as one matrix.
Tensor stacked(const Tensor& x) {
  return reshape_to(x, {element_count(x.extents().first(x.rank() - 1)), x.dim(-1)});
}

/// Each gradient is one product that comes out in its operand's own orientation.
Results matmul_gradient(const Backward& call) {
  Tensor a = call[0];
  const Tensor& b = call[1];
  Tensor dy = call.dy();
  const bool transpose_a = call.attr<bool>("transpose_a");
  const bool transpose_b = call.attr<bool>("transpose_b");
  Tensors gradients(2);
  if (call.needs(0)) {
    gradients[0] = sum_to(
        transpose_a ? matmul(b, dy, transpose_b, true) : matmul(dy, b, false, !transpose_b), a);
  }
  if (call.needs(1)) {
    // Where one matrix serves the whole batch, a longer product does the sum over the batch too.
    const bool is_shared = !transpose_a && element_count(leading_extents(b)) == 1;
    if (is_shared) {
      a = stacked(a);
      dy = stacked(dy);
    }
    const Tensor db =
        transpose_b ? matmul(dy, a, true, transpose_a) : matmul(a, dy, !transpose_a, false);
    gradients[1] = is_shared ? reshape_to(db, b.shape()) : sum_to(db, b);
  }
  return gradients;
}

}  // namespace

void add_matmul(const Registrar& registrar) {
  add_op(registrar, {.name = "matmul",
                     .description = "The matrix product over the last two axes",
                     .shape = matmul_shape,
                     .gradient = matmul_gradient,
                     .reads = {reads_input(1), reads_input(0)}});
}

}  // namespace tenon::standard
