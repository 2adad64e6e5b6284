// concat, pad, and a slice that is no view: each is a few strided copies.
#include <cstring>

#include "families.hpp"
#include "movement/strided_copy.hpp"
#include "node_kernel.hpp"
#include "spatial/layout.hpp"

namespace tenon::cpu {
namespace {

// Whether the node moves only whole blocks of channels, and leaves their padding at 0.
bool moves_whole_blocks(const Group& group, int64_t block) {
  const Node node = group.node();
  const Dict attrs = node.attrs();
  const int64_t channels = group.output().shape()[1];
  if (node.is("concat")) {
    const auto parts = node.inputs().first(node.inputs().size() - 1);
    return axis_of(group) != 1 || std::ranges::all_of(parts, [&](ValueId part) {
             return group.graph().value(part).shape()[1] % block == 0;
           });
  }
  const int64_t before = group.input(0).shape()[1];
  if (node.is("pad")) {
    return channels == before && (channels % block == 0 || attrs.at<double>("value") == 0);
  }
  const auto axes = attrs.at<Shape>("axes");
  for (size_t index = 0; index < axes.size(); ++index) {
    if (normalize_axis(axes[index], std::ssize(group.output().shape())) != 1) continue;
    const int64_t start = attrs.at<Shape>("starts")[index];
    return attrs.at<Shape>("steps")[index] == 1 && start % block == 0 &&
           (channels % block == 0 || start + channels == before);
  }
  return true;
}

// That of an operand which is channel-blocked, if the result can be so too; or else 0.
int64_t block_to_keep(const Group& group) {
  int64_t block = 0;
  for (size_t index = 0; index < group.inputs().size(); ++index) {
    if (element_count(group.input(index).shape()) == 0) return 0;
    if (const Layout offered = group.offered(index); is_blocked(offered)) {
      block = static_cast<int64_t>(offered.tag);
    }
  }
  const bool is_empty = element_count(group.output().shape()) == 0;
  return block != 0 && !is_empty && moves_whole_blocks(group, block) ? block : 0;
}

class RearrangingKernel final : public NodeKernel {
 public:
  RearrangingKernel(const Machine& machine, const Group& group)
      : NodeKernel(machine, group),
        dtype_(group.output().dtype()),
        block_(block_to_keep(group)),
        result_shape_(to_shape(group.output().shape())) {
    const Node node = group.node();
    if (block_ != 0) {
      lay_out_blocked(node.inputs().size());
    } else {
      lay_out_strided(group);
    }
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

  // The result's axes lie in the first operand's order.
  void lay_out_strided(const Group& group) {
    for (size_t index = 0; index < group.node().inputs().size(); ++index) {
      accept_strides(group, index);
      extents_.push_back(to_shape(shape(index)));
      strides_.push_back(layout(index).strides);
    }
    result_strides_ = dense_strides(result_shape_, axis_order(shape(0), strides_[0]));
    outputs[0].layout = Layout::strided(dtype_, result_shape_, result_strides_);
  }

  // From here on the second axis counts blocks, and there is a further one within them.
  void lay_out_blocked(size_t count) {
    for (size_t index = 0; index < count; ++index) {
      layout(index) = Blocked(shape(index), block_).layout(dtype_);
      strides_.push_back(
          row_major_strides(extents_.emplace_back(blocked_shape(shape(index), block_))));
    }
    outputs[0].layout = Blocked(result_shape_, block_).layout(dtype_);
    result_shape_ = blocked_shape(result_shape_, block_);
    result_strides_ = row_major_strides(result_shape_);
  }

  void plan_concat(int64_t axis, size_t count) {
    int64_t start = 0;
    for (size_t part = 0; part < count; ++part) {
      pieces_.push_back({{machine_, dtype_, extents_[part], strides_[part], result_strides_},
                         part,
                         0,
                         start * result_strides_[axis]});
      start += extents_[part][axis];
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
    for (size_t axis = 0; axis < before.size(); ++axis) {
      start += before[axis] * strides[axis];
      if (shape(0)[axis] > 1) strides[axis] *= between[axis] + 1;
    }
    pieces_.push_back({{machine_, dtype_, extents_[0], strides_[0], strides}, 0, 0, start});
  }

  void plan_slice(const Dict& attrs) {
    if (element_count(result_shape_) == 0) return;
    const auto axes = attrs.at<Shape>("axes");
    const auto starts = attrs.at<Shape>("starts");
    const auto steps = attrs.at<Shape>("steps");
    Shape strides = strides_[0];
    int64_t start = 0;
    for (size_t index = 0; index < axes.size(); ++index) {
      const int64_t axis = normalize_axis(axes[index], std::ssize(shape(0)));
      start += starts[index] / (block_ != 0 && axis == 1 ? block_ : 1) * strides[axis];
      if (result_shape_[axis] > 1) strides[axis] *= steps[index];
    }
    pieces_.push_back({{machine_, dtype_, result_shape_, strides, result_strides_}, 0, start, 0});
  }

  DType dtype_;
  int64_t block_;
  std::vector<Shape> extents_;  // of each operand
  std::vector<Shape> strides_;
  Shape result_shape_;
  Shape result_strides_;
  alignas(8) std::byte padding_[8] = {};
  std::optional<StridedCopy> fill_;
  std::vector<Piece> pieces_;
};

bool is_rearranging(const Graph& /*graph*/, const Node& node) {
  const Dict attrs = node.attrs();
  if (node.is("concat")) return attrs.only({"axis"});
  if (node.is("pad")) return attrs.only({"before", "after", "between", "value"});
  return node.is("slice") && attrs.only({"axes", "starts", "sizes", "steps"});
}

}  // namespace

bool is_slice_of_blocks(const Group& group) {
  return group.node().is("slice") && block_to_keep(group) != 0;
}

constinit const Family rearranging_family{is_rearranging, make_kernel<RearrangingKernel>};

}  // namespace tenon::cpu
