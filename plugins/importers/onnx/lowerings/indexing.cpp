// Gathering and scattering.
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

bool accumulates(const Call& call) { return choice(call, "reduction", {"none", "add"}) == "add"; }

/// An index out of range gives a row of "off" values.
Tensor one_hot(const Call& call) {
  const auto depth = call[1].item<int64_t>();
  const int64_t rank = call[0].rank() + 1;
  const int64_t axis = normalize_axis(call.attr<int64_t>("axis", -1), rank);
  Shape shape = call[0].shape();
  shape.insert(shape.begin() + axis, 1);
  const Tensor indices = reshape(cast(call[0], DType::int64), shape);
  const Tensor places = with_trailing_axes(multiples(call.runtime(), depth, 1), rank - axis);
  Tensor hot = equal(indices, places);
  if (call.version() >= 11) {
    hot = logical_or(hot, equal(indices, places - scalar_like(places, depth)));
  }
  const Tensor values = with_shape(call[2], {2});
  return where(hot, narrow(values, 0, 1, 1), narrow(values, 0, 0, 1));
}

}  // namespace

void add_indexing(const Registrar& registrar) {
  declare(registrar, {"Gather", 2, {"axis"}},
          [](const Call& call) { return gather(call[0], call[1], call.attr<int64_t>("axis", 0)); });
  declare(registrar, {"GatherElements", 2, {"axis"}}, [](const Call& call) {
    return gather_elements(call[0], call[1], call.attr<int64_t>("axis", 0));
  });
  declare(registrar, {"GatherND", 2, {"batch_dims"}}, [](const Call& call) {
    const Rows rows = index_rows(call[0], call[1], call.attr<int64_t>("batch_dims", 0));
    return gather(rows.table, rows.numbers);
  });
  for (const char* op : {"Scatter", "ScatterElements"}) {
    declare(registrar, {op, 3, {"axis", "reduction"}}, [](const Call& call) {
      return scatter_elements(call[0], call[1], call[2], call.attr<int64_t>("axis", 0),
                              accumulates(call));
    });
  }
  declare(registrar, {"ScatterND", 3, {"reduction"}}, [](const Call& call) {
    return scatter_rows(call[0], call[1], call[2], accumulates(call));
  });
  declare(registrar, {"OneHot", 3, {"axis"}}, one_hot);
}

}  // namespace tenon::onnx
