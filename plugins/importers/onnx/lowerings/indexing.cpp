// Gathering and scattering.
#include "common/lowering/rows.hpp"
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

std::string reduction_of(const Call& call) {
  return choice(call, "reduction", {"none", "add", "mul", "max", "min"});
}

Combine combination(const std::string& reduction) {
  return reduction == "mul" ? mul : reduction == "max" ? maximum : minimum;
}

Tensor scatter_along_axis(const Call& call) {
  const Tensor& x = call[0];
  const auto axis = call.attr<int64_t>("axis", 0);
  const std::string reduction = reduction_of(call);
  if (reduction == "none" || reduction == "add") {
    return scatter_elements(x, call[1], call[2], axis, reduction == "add");
  }
  const Tensor numbers = reshape(arange(x.runtime(), x.size()), x.shape());
  const Tensor places = with_axis(gather_elements(numbers, call[1], axis), -1);
  return reshape(combine_rows(reshape(x, {x.size()}), places, call[2], combination(reduction)),
                 x.shape());
}

Tensor scatter_tuples(const Call& call) {
  const std::string reduction = reduction_of(call);
  if (reduction == "none" || reduction == "add") {
    return scatter_rows(call[0], call[1], call[2], reduction == "add");
  }
  return combine_rows(call[0], call[1], call[2], combination(reduction));
}

Tensor reverse_sequences(const Call& call) {
  const auto time_axis = call.attr<int64_t>("time_axis", 0);
  const auto batch_axis = call.attr<int64_t>("batch_axis", 1);
  require((time_axis == 0 || time_axis == 1) && batch_axis == 1 - time_axis,
          "of time_axis and batch_axis, one must be 0 and the other 1");
  return reversed_sequences(call[0], call[1], time_axis, batch_axis);
}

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
    return gather_rows(call[0], call[1], call.attr<int64_t>("batch_dims", 0));
  });
  for (const char* op : {"Scatter", "ScatterElements"}) {
    declare(registrar, {op, 3, {"axis", "reduction"}}, scatter_along_axis);
  }
  declare(registrar, {"ScatterND", 3, {"reduction"}}, scatter_tuples);
  declare(registrar, {"ReverseSequence", 2, {"batch_axis", "time_axis"}, 10}, reverse_sequences);
  declare_exact(registrar, {"OneHot", 3, {"axis"}}, one_hot);
}

}  // namespace tenon::onnx
