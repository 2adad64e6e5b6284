// attention and attention_backward: the heads of strided operands, shared among the threads.
#include "attention/heads.hpp"
#include "families.hpp"
#include "fusion.hpp"
#include "node_kernel.hpp"
#include "strides.hpp"

namespace tenon::cpu {
namespace {

// The matrices of a tensor, one for each head.
class Stack {
 public:
  Stack() = default;
  Stack(ShapeView heads, ShapeView shape, const Layout& layout) {
    const Shape strides = broadcast_strides(shape, layout.strides, heads.size() + 2);
    heads_ = Loops(heads, {strides});
    row_stride_ = strides[heads.size()];
    column_stride_ = strides.back();
  }

  Matrix read(const float* data, int64_t head) const {
    return {data + heads_.offset(head, 0), row_stride_, column_stride_};
  }
  Rows write(float* data, int64_t head) const {
    return {data + heads_.offset(head, 0), row_stride_};
  }

 private:
  Loops heads_;
  int64_t row_stride_ = 0;
  int64_t column_stride_ = 0;
};

Heads::Problem problem_of(const Group& group, size_t q) {
  const Node node = group.node();
  const auto extent = [&](size_t operand, int axis) {
    return group.graph().value(node.input(operand)).shape().end()[axis];
  };
  return {extent(q, -2),
          extent(q + 1, -2),
          extent(q, -1),
          extent(q + 2, -1),
          node.attrs().at<float>("scale"),
          node.attrs().at<bool>("causal")};
}

class AttentionKernel : public NodeKernel {
 protected:
  // q, k and v are operands in a row. Each pair of a query and a key takes `products` products.
  AttentionKernel(const Machine& machine, const Group& group, size_t q, size_t mask, int products)
      : NodeKernel(machine, group),
        problem_(problem_of(group, q)),
        heads_(machine.isa, problem_),
        leading_(to_shape(shape(q).first(shape(q).size() - 2))),
        head_count_(element_count(leading_)),
        q_(q),
        mask_(mask) {
    for (size_t index = 0; index <= mask && has(index); ++index) {
      const Layout offered = group.offered(place(index));
      const ShapeView own = shape(index);
      if (!offered.tag && (own.empty() || own.back() == 1 || offered.strides.back() == 1)) {
        layout(index) = offered;
      }
      stacks_.emplace_back(leading_, own, layout(index));
    }
    const int64_t pairs = head_count_ * problem_.queries * problem_.keys;
    const int64_t width = problem_.key_width + problem_.value_width;
    flops = static_cast<double>(pairs) * static_cast<double>(products * width);
    workers_ = machine.workers(pairs * (1 + products * width / 32));
  }

  // Lays a result out as an operand is. Heads that were split from one row thus end up in one row
  // again, and the permute and reshape that merge them are free.
  Stack lay_out_like(const Group& group, size_t result, size_t operand) {
    const ShapeView own = group.output(result).shape();
    const size_t rank = own.size();
    Shape order = axis_order(shape(operand).first(rank - 1), layout(operand).strides);
    order.push_back(static_cast<int64_t>(rank - 1));
    outputs[result].layout = Layout::strided(DType::float32, own, dense_strides(own, order));
    return {leading_, own, outputs[result].layout};
  }

  Matrix matrix(const Launch& launch, size_t index, int64_t head) const {
    return has(index) ? stacks_[index].read(operand(launch, index), head) : Matrix{};
  }
  Heads::Operands operands(const Launch& launch, int64_t head) const {
    return {matrix(launch, q_, head), matrix(launch, q_ + 1, head), matrix(launch, q_ + 2, head),
            matrix(launch, mask_, head)};
  }

  const Heads::Problem problem_;
  const Heads heads_;
  const Shape leading_;
  const int64_t head_count_;
  std::vector<Stack> stacks_;
  int workers_;

 private:
  size_t q_;
  size_t mask_;
};

class Attention final : public AttentionKernel {
 public:
  Attention(const Machine& machine, const Group& group)
      : AttentionKernel(machine, group, 0, 3, 2),
        y_(lay_out_like(group, 0, 0)),
        parts_(std::min(parts_per_task(head_count_, workers_), heads_.query_blocks())) {
    workers_ = static_cast<int>(std::clamp<int64_t>(head_count_ * parts_, 1, workers_));
    scratch_bytes = workers_ * heads_.forward_scratch_floats() * sizeof(float);
  }

  void launch(const Launch& launch) override {
    parallel_tasks(workers_, head_count_ * parts_, [&](int64_t task, int worker) {
      const int64_t head = task / parts_;
      heads_.forward(operands(launch, head), task % parts_, parts_,
                     y_.write(launch.out<float>(0), head),
                     launch.out<float>(1) + head * problem_.queries * 2,
                     launch.scratch<float>() + worker * heads_.forward_scratch_floats());
    });
  }

 private:
  Stack y_;
  int64_t parts_;
};

class AttentionBackward final : public AttentionKernel {
 public:
  AttentionBackward(const Machine& machine, const Group& group)
      : AttentionKernel(machine, group, q, mask, 5),
        dq_(lay_out_like(group, 0, q)),
        dk_(lay_out_like(group, 1, k)),
        dv_(lay_out_like(group, 2, v)) {
    workers_ = static_cast<int>(std::clamp<int64_t>(head_count_, 1, workers_));
    scratch_bytes = workers_ * heads_.backward_scratch_floats() * sizeof(float);
  }

  void launch(const Launch& launch) override {
    parallel_tasks(workers_, head_count_, [&](int64_t head, int worker) {
      heads_.backward(operands(launch, head), matrix(launch, dy, head), matrix(launch, y, head),
                      matrix(launch, statistics, head),
                      {dq_.write(launch.out<float>(0), head), dk_.write(launch.out<float>(1), head),
                       dv_.write(launch.out<float>(2), head)},
                      launch.scratch<float>() + worker * heads_.backward_scratch_floats());
    });
  }

 private:
  enum Operand : size_t { dy, q, k, v, y, statistics, mask };

  Stack dq_;
  Stack dk_;
  Stack dv_;
};

bool is_attention(const Graph& graph, const Node& node) {
  const bool is_backward = node.is("attention_backward");
  if (!is_backward && !node.is("attention")) return false;
  if (!node.attrs().only({"scale", "causal"}) || !is_all_float32(graph, node)) return false;
  const ValueId mask = node.input(is_backward ? 6 : 3);
  if (mask == TN_NONE) return true;
  // The mask must have an element for each key.
  const ShapeView shape = graph.value(mask).shape();
  const int64_t keys = graph.value(node.input(is_backward ? 2 : 1)).shape().end()[-2];
  return !shape.empty() && shape.back() == keys;
}

std::unique_ptr<Kernel> prepare_attention(const Machine& machine, const Group& group) {
  if (group.node().is("attention")) return make_kernel<Attention>(machine, group);
  return make_kernel<AttentionBackward>(machine, group);
}

}  // namespace

constinit const Family attention_family{is_attention, prepare_attention};

}  // namespace tenon::cpu
