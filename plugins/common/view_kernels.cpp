#include "common/view_kernels.hpp"

namespace tenon {
namespace {

class ViewKernel final : public Kernel {
 public:
  void launch(const Launch& /*launch*/) override {}
};

// Walks both shapes from the back. A new axis must lie within one run of old axes that are evenly
// spaced in memory.
std::optional<Shape> reshaped_strides(ShapeView from, ShapeView strides, ShapeView to) {
  if (is_row_major(from, strides)) return row_major_strides(to);
  Shape result(to.size());
  size_t next = from.size();
  int64_t left = 1;  // of the present run, in elements
  int64_t stride = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    while (left % to[axis] != 0) {
      if (from[--next] == 1) continue;
      if (left == 1) stride = strides[next];
      if (strides[next] != left * stride) return std::nullopt;
      left *= from[next];
    }
    result[axis] = stride;
    stride *= to[axis];
    left /= to[axis];
  }
  return result;
}

}  // namespace

bool is_view(const Node& node) {
  const Dict attrs = node.attrs();
  if (node.is("reshape")) return attrs.only({"shape", "keep"});
  if (node.is("permute")) return attrs.only({"axes"});
  if (node.is("broadcast")) return attrs.only({"shape"});
  if (!node.is("slice") || !attrs.only({"axes", "starts", "sizes", "steps"})) return false;
  const auto steps = attrs.at<Shape>("steps");
  return std::all_of(steps.begin(), steps.end(), [](int64_t step) { return step > 0; });
}

std::unique_ptr<Kernel> make_view_kernel(const Group& group) {
  const Node node = group.node();
  const Dict attrs = node.attrs();
  const DType dtype = group.input(0).dtype();
  const ShapeView from = group.input(0).shape();
  const ShapeView to = group.output().shape();
  const int64_t rank = std::ssize(from);

  Layout input = group.offered(0);
  if (input.tag && node.is("permute")) {
    // It has to be converted anyway, and best so that the result is row-major.
    const auto axes = attrs.at<Shape>("axes");
    const Shape dense = row_major_strides(to);
    Shape wanted(from.size());
    for (int64_t axis = 0; axis < rank; ++axis)
      wanted[normalize_axis(axes[axis], rank)] = dense[axis];
    input = Layout::strided(dtype, from, wanted);
  } else if (input.tag) {
    input = Layout::row_major(dtype, from);
  }
  Shape strides;
  int64_t offset = 0;
  if (element_count(to) == 0) {
    strides = row_major_strides(to);
  } else if (node.is("reshape")) {
    const auto kept = reshaped_strides(from, input.strides, to);
    if (!kept) input = Layout::row_major(dtype, from);
    strides = kept.value_or(row_major_strides(to));
  } else if (node.is("permute")) {
    for (const int64_t axis : attrs.at<Shape>("axes"))
      strides.push_back(input.strides[normalize_axis(axis, rank)]);
  } else if (node.is("broadcast")) {
    strides = broadcast_strides(from, input.strides, to.size());
  } else {
    const auto axes = attrs.at<Shape>("axes");
    const auto starts = attrs.at<Shape>("starts");
    const auto steps = attrs.at<Shape>("steps");
    strides = input.strides;
    for (size_t index = 0; index < axes.size(); ++index) {
      const int64_t axis = normalize_axis(axes[index], rank);
      offset += starts[index] * strides[axis];
      if (to[axis] > 1) strides[axis] *= steps[index];
    }
  }

  auto kernel = std::make_unique<ViewKernel>();
  kernel->name = node.op();
  kernel->inputs = {input};
  kernel->outputs = {{.layout = Layout::strided(dtype, to, strides),
                      .view = Result::View{0, static_cast<uint64_t>(offset * size_of(dtype))}}};
  return kernel;
}

}  // namespace tenon
