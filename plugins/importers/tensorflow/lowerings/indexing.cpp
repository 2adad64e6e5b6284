// Gathering and scattering.
#include "common/lowering/rows.hpp"
#include "lowerings.hpp"

namespace tenon::tensorflow {
namespace {

Tensor as_indices(const Tensor& x) { return x.dtype() == DType::int32 ? x : cast(x, DType::int64); }

/// The indices of an op that can be told to pass over those out of range, which fail a run here.
Tensor strict_indices(const Call& call, size_t input) {
  if (!call.attr("bad_indices_policy", std::string()).empty())
    choice(call, "bad_indices_policy", {"DEFAULT", "ERROR"});
  return as_indices(call[input]);
}

/// The first `batch_dims` axes of x and of the indices go together.
Tensor gather_along(const Tensor& x, const Tensor& indices, int64_t axis, int64_t batch_dims) {
  axis = normalize_axis(axis, x.rank());
  if (batch_dims == 0) return gather(x, as_indices(indices), axis);
  require(batch_dims > 0 && batch_dims <= std::min(axis, indices.rank()) &&
              extents(x, 0, batch_dims) == extents(indices, 0, batch_dims),
          "indices of shape ", indices.extents(), " with ", batch_dims, " batch axes do not fit ",
          x.extents());
  // With the axes between as further batch axes, each index is a tuple of one.
  const Shape own = extents(indices, batch_dims, indices.rank());
  const Shape spaced = joined(joined(extents(x, 0, batch_dims), Shape(axis - batch_dims, 1)), own);
  const Tensor tuples =
      expand(with_shape(as_indices(indices), spaced), joined(extents(x, 0, axis), own));
  return gather_rows(x, with_axis(tuples, -1), axis);
}

Tensor one_hot(const Call& call) {
  const int64_t rank = call[0].rank() + 1;
  const int64_t axis = normalize_axis(call.attr<int64_t>("axis", -1), rank);
  const Tensor places = with_trailing_axes(arange(call.runtime(), integer(call, 1)), rank - axis);
  return where(equal(with_axis(cast(call[0], DType::int64), axis), places), call[2], call[3]);
}

/// The inputs are lists of indices, and then as many lists of rows. The last of equal indices wins.
Tensor stitch(const Call& call) {
  const size_t count = operands(call).size() / 2;
  Tensors places;
  Tensors parts;
  for (size_t index = 0; index < count; ++index) {
    const Tensor& part = call[count + index];
    places.push_back(with_shape(call[index], {call[index].size(), 1}));
    parts.push_back(with_shape(
        part, joined({call[index].size()}, extents(part, call[index].rank(), part.rank()))));
  }
  const Tensor indices = concat(places, 0);
  Tensor rows = concat(parts, 0);
  if (indices.size() == 0) return rows;
  Shape shape = rows.shape();
  shape[0] = checked_add(amax(indices, {0, 1}).item<int64_t>(), 1);
  return scatter_rows(expand(scalar_like(rows, 0), shape), indices, rows, false);
}

Tensor sparse_to_dense(const Call& call) {
  const Tensor indices = with_trailing_axes(call[0], 2);
  return scatter_rows(expand(call[3], integers(call, 1)), indices,
                      expand(call[2], {indices.dim(0)}), false);
}

/// The first three inputs are a sparse matrix: its indices, its values and its shape.
Tensor sparse_product(const Call& call) {
  const int64_t side = call.attr("adjoint_a", false) ? 1 : 0;
  const Shape shape = integers(call, 2);
  const Tensor dense = call.attr("adjoint_b", false) ? transpose(call[3]) : call[3];
  require(shape.size() == 2 && shape[1 - side] == dense.dim(0), "a sparse matrix of shape ", shape,
          " does not fit ", call[3].extents());
  const Tensor terms = gather(dense, slice_at(call[0], 1, 1 - side)) * with_axis(call[1], 1);
  return gather_backward(terms, slice_at(call[0], 1, side), 0, shape[side]);
}

}  // namespace

void add_indexing(const Registrar& registrar) {
  declare(registrar, "Gather GatherV2 ResourceGather", "batch_dims validate_indices dtype",
          [](const Call& call) {
            auto batch_dims = call.attr<int64_t>("batch_dims", 0);
            if (batch_dims < 0) batch_dims += call[1].rank();
            return gather_along(call[0], call[1], call.has(2) ? integer(call, 2) : batch_dims,
                                batch_dims);
          });
  declare(registrar, "GatherNd ResourceGatherNd", "bad_indices_policy dtype",
          [](const Call& call) { return gather_rows(call[0], strict_indices(call, 1)); });
  declare(registrar, "ScatterNd", "bad_indices_policy", [](const Call& call) {
    const Tensor zeros = expand(scalar_like(call[1], 0), integers(call, 2));
    return scatter_rows(zeros, strict_indices(call, 0), call[1], zeros.dtype() != DType::boolean);
  });
  declare(registrar, "TensorScatterUpdate", "bad_indices_policy", [](const Call& call) {
    return scatter_rows(call[0], strict_indices(call, 1), call[2], false);
  });
  declare(registrar, "TensorScatterAdd", "bad_indices_policy", [](const Call& call) {
    return scatter_rows(call[0], strict_indices(call, 1), call[2], true);
  });
  declare(registrar, "TensorScatterSub", "bad_indices_policy", [](const Call& call) {
    return scatter_rows(call[0], strict_indices(call, 1), -call[2], true);
  });
  declare(registrar, "TensorScatterMax", "bad_indices_policy", [](const Call& call) {
    return combine_rows(call[0], strict_indices(call, 1), call[2], maximum);
  });
  declare(registrar, "TensorScatterMin", "bad_indices_policy", [](const Call& call) {
    return combine_rows(call[0], strict_indices(call, 1), call[2], minimum);
  });
  declare(registrar, "SparseTensorDenseAdd", "",
          [](const Call& call) { return scatter_rows(call[3], call[0], call[1], true); });
  declare(registrar, "SparseTensorDenseMatMul", "adjoint_a adjoint_b", sparse_product);
  declare(registrar, "SparseToDense", "validate_indices", sparse_to_dense);
  declare(registrar, "OneHot", "axis", one_hot);
  declare(registrar, "ReverseSequence", "seq_dim batch_dim", [](const Call& call) {
    return reversed_sequences(call[0], call[1], call.attr<int64_t>("seq_dim"),
                              call.attr<int64_t>("batch_dim", 0));
  });
  declare(registrar, "DynamicStitch ParallelDynamicStitch", "", stitch);
}

}  // namespace tenon::tensorflow
