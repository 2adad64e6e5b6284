// concat, pad, and a slice that steps backwards: each is a few strided copies.
#include <cstring>

#include "families.hpp"
#include "movement/strided_copy.hpp"
#include "node_kernel.hpp"

namespace tenon::cpu {
namespace {

class RearrangingKernel final : public NodeKernel {
 public:
  RearrangingKernel(const Machine& machine, const Group& group)
      : NodeKernel(machine, group),
        dtype_(group.output().dtype()),
        result_shape_(to_shape(group.output().shape())) {
    const Node node = group.node();
    for (size_t index = 0; index < node.inputs().size(); ++index) accept_strides(group, index);
    // The result's axes lie in the first operand's order.
    result_strides_ = dense_strides(result_shape_, axis_order(shape(0), layout(0).strides));
    outputs[0].layout = Layout::strided(dtype_, result_shape_, result_strides_);
    if (node.is("concat")) plan_concat(axis_of(group), node.inputs().size());
    if (node.is("pad")) plan_pad(node.attrs());
    if (node.is("slice")) plan_slice(node.attrs());
  }

  void launch(const Launch& launch) override {
    if (fill_) fill_->run(padding_, launch.out());
    for (const Piece& piece : pieces_) {
      piece.copy.run(operand<std::byte>(launch, piece.operand) + piece.from * size_of(dtype_),
                     launch.out() + piece.to * size_of(dtype_));
    }
  }

 private:
  struct Piece {
    StridedCopy copy;
    size_t operand;
    int64_t from;
    int64_t to;
  };

  void plan_concat(int64_t axis, size_t count) {
    int64_t start = 0;
    for (size_t part = 0; part < count; ++part) {
      pieces_.push_back({{machine_, dtype_, shape(part), layout(part).strides, result_strides_},
                         part,
                         0,
                         start * result_strides_[axis]});
      start += shape(part)[axis];
    }
  }

  void plan_pad(const Dict& attrs) {
    visit_dtype(dtype_, [&]<class T>(T) {
      const T value = element_cast<T>(attrs.at<double>("value"));
      std::memcpy(padding_, &value, sizeof value);
    });
    fill_.emplace(machine_, dtype_, result_shape_, Shape(result_shape_.size(), 0), result_strides_);
    const auto before = attrs.at<Shape>("before");
    const auto between = attrs.at<Shape>("between");
    Shape strides = result_strides_;
    int64_t start = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      start += before[axis] * strides[axis];
      if (shape(0)[axis] > 1) strides[axis] *= between[axis] + 1;
    }
    pieces_.push_back({{machine_, dtype_, shape(0), layout(0).strides, strides}, 0, 0, start});
  }

  void plan_slice(const Dict& attrs) {
    if (element_count(result_shape_) == 0) return;
    const auto axes = attrs.at<Shape>("axes");
    const auto starts = attrs.at<Shape>("starts");
    const auto steps = attrs.at<Shape>("steps");
    Shape strides = layout(0).strides;
    int64_t start = 0;
    for (size_t index = 0; index < axes.size(); ++index) {
      const int64_t axis = normalize_axis(axes[index], std::ssize(strides));
      start += starts[index] * strides[axis];
      if (result_shape_[axis] > 1) strides[axis] *= steps[index];
    }
    pieces_.push_back({{machine_, dtype_, result_shape_, strides, result_strides_}, 0, start, 0});
  }

  DType dtype_;
  Shape result_shape_;
  Shape result_strides_;
  alignas(8) std::byte padding_[8] = {};
  std::optional<StridedCopy> fill_;
  std::vector<Piece> pieces_;
};

bool accepts(const Graph& /*graph*/, const Node& node) {
  const Dict attrs = node.attrs();
  if (node.is("concat")) return attrs.only({"axis"});
  if (node.is("pad")) return attrs.only({"before", "after", "between", "value"});
  return node.is("slice") && attrs.only({"axes", "starts", "sizes", "steps"});
}

}  // namespace

constinit const Family rearranging_family{accepts, make_kernel<RearrangingKernel>};

}  // namespace tenon::cpu
