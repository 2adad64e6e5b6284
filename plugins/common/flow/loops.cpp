#include "loops.hpp"

#include <tenon/ops/views.hpp>

namespace tenon::flow {

void check_turn(RuntimeRef runtime, int64_t turn) {
  const int64_t most = runtime.option("max_loop_turns").as_int;
  require(turn < most, "the loop has not ended after ", most,
          " turns; if it is meant to take more, raise the option max_loop_turns");
}

Tensor stack(std::span<const Tensor> parts, int64_t axis) {
  Shape shape = parts.front().shape();
  axis = normalize_axis(axis, std::ssize(shape) + 1);
  shape.insert(shape.begin() + axis, 1);
  Tensors slabs;
  for (const Tensor& part : parts) {
    if (!same(part.extents(), parts[0].extents()))
      fail(TN_INVALID, "cannot stack ", parts[0], " and ", part, ", whose shapes differ");
    slabs.push_back(reshape(part, shape));
  }
  return concat(slabs, axis);
}

Tensor slice_at(const Tensor& x, int64_t axis, int64_t place) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + normalize_axis(axis, x.rank()));
  return reshape(narrow(x, axis, place, 1), shape);
}

}  // namespace tenon::flow
