// gather, gather_elements and their transposes. One worker owns each element of a result, and adds
// to it in the indices' order.
#include <cstring>

#include "families.hpp"
#include "movement/strided_copy.hpp"
#include "node_kernel.hpp"
#include "parallel.hpp"
#include "spatial/layout.hpp"

namespace tenon::cpu {
namespace {

// The indices of one launch, which have been checked.
struct Indices {
  const std::byte* data;
  bool is_wide;
  int64_t extent;

  int64_t given(int64_t at) const {
    return is_wide ? reinterpret_cast<const int64_t*>(data)[at]
                   : reinterpret_cast<const int32_t*>(data)[at];
  }
  int64_t operator[](int64_t at) const { return given(at) + (given(at) < 0 ? extent : 0); }
};

using Combine = void (*)(const std::byte* from, std::byte* to, int64_t count);

template <size_t bytes>
void replace(const std::byte* from, std::byte* to, int64_t count) {
  if (count == 1) {
    std::memcpy(to, from, bytes);
  } else {
    std::memcpy(to, from, count * bytes);
  }
}

template <class T>
void accumulate(const std::byte* from, std::byte* to, int64_t count) {
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) {
    reinterpret_cast<T*>(to)[at] += reinterpret_cast<const T*>(from)[at];
  }
}

// Signed integers add as unsigned ones do.
Combine combiner(DType dtype, bool adds) {
  if (adds && dtype == DType::float32) return accumulate<float>;
  switch (size_of(dtype)) {
    case 1: return adds ? accumulate<uint8_t> : replace<1>;
    case 2: return adds ? accumulate<uint16_t> : replace<2>;
    case 4: return adds ? accumulate<uint32_t> : replace<4>;
    default: return adds ? accumulate<uint64_t> : replace<8>;
  }
}

// A tensor that is indexed along its pixels, as by a resize, stays channel-blocked.
bool stays_blocked(const Group& group, int64_t axis) {
  const Node node = group.node();
  return (node.is("gather") || node.is("gather_backward")) && is_blocked(group.offered(0)) &&
         axis > 1 && group.graph().value(node.input(1)).shape().size() == 1;
}

// The second operand of all four ops is the indices.
class IndexingKernel : public NodeKernel {
 protected:
  IndexingKernel(const Machine& machine, const Group& group, ShapeView indexed, bool adds)
      : NodeKernel(machine, group),
        axis_(normalize_axis(group.node().attrs().at<int64_t>("axis"), std::ssize(indexed))),
        block_(stays_blocked(group, axis_) ? static_cast<int64_t>(group.offered(0).tag) : 0),
        indexed_(block_ != 0 ? blocked_shape(indexed, block_) : to_shape(indexed), axis_),
        index_count_(element_count(shape(1))),
        element_bytes_(size_of(group.output().dtype())),
        combine_(combiner(group.output().dtype(), adds)),
        is_wide_(group.input(place(1)).dtype() == DType::int64) {
    if (block_ == 0) return;
    layout(0) = group.offered(0);
    outputs[0].layout = Blocked(group.output().shape(), block_).layout(group.output().dtype());
  }

  Indices checked_indices(const Launch& launch) const {
    const Indices indices{operand<std::byte>(launch, 1), is_wide_, indexed_.extent};
    for (int64_t at = 0; at < index_count_; ++at) {
      if (const int64_t index = indices.given(at);
          index < -indices.extent || index >= indices.extent) {
        fail(TN_INVALID, "index ", index, " is out of range for an axis of extent ",
             indices.extent);
      }
    }
    return indices;
  }

  const int64_t axis_;
  const int64_t block_;
  const AroundAxis indexed_;
  const int64_t index_count_;
  const int64_t element_bytes_;
  const Combine combine_;

 private:
  bool is_wide_;
};

class Gather final : public IndexingKernel {
 public:
  Gather(const Machine& machine, const Group& group)
      : IndexingKernel(machine, group, group.input(0).shape(), false) {}

  void launch(const Launch& launch) override {
    const Indices indices = checked_indices(launch);
    if (outputs[0].layout.bytes == 0) return;
    const auto* from = operand<std::byte>(launch, 0);
    const int64_t slices = indexed_.outer * index_count_;
    const int64_t bytes = indexed_.inner * element_bytes_;
    parallel_for(machine_.workers(slices * indexed_.inner), slices, [&](Range range, int) {
      for_each_row(range, index_count_, [&](int64_t outer, Range places) {
        for (int64_t at = places.begin; at < places.end; ++at) {
          combine_(from + (outer * indexed_.extent + indices[at]) * bytes,
                   launch.out() + (outer * index_count_ + at) * bytes, indexed_.inner);
        }
      });
    });
  }
};

class GatherBackward final : public IndexingKernel {
 public:
  GatherBackward(const Machine& machine, const Group& group)
      : IndexingKernel(machine, group, group.output().shape(), true) {}

  void launch(const Launch& launch) override {
    const Indices indices = checked_indices(launch);
    if (outputs[0].layout.bytes == 0) return;
    const auto* from = operand<std::byte>(launch, 0);
    const int64_t slices = indexed_.outer * indexed_.extent;
    const int64_t bytes = indexed_.inner * element_bytes_;
    const int64_t work = (slices + indexed_.outer * index_count_) * indexed_.inner;
    parallel_for(machine_.workers(work, slices), slices, [&](Range own, int) {
      std::memset(launch.out() + own.begin * bytes, 0, own.size() * bytes);
      for (int64_t outer = own.begin / indexed_.extent; outer * indexed_.extent < own.end;
           ++outer) {
        for (int64_t at = 0; at < index_count_; ++at) {
          const int64_t slice = outer * indexed_.extent + indices[at];
          if (slice < own.begin || slice >= own.end) continue;
          combine_(from + (outer * index_count_ + at) * bytes, launch.out() + slice * bytes,
                   indexed_.inner);
        }
      }
    });
  }
};

// gather_elements and scatter_elements, a line along the axis at a time.
class Elements final : public IndexingKernel {
 public:
  Elements(const Machine& machine, const Group& group)
      : IndexingKernel(machine, group, group.input(0).shape(),
                       group.node().attrs().at("accumulate", false)),
        line_(shape(1), axis_) {
    Shape starts = to_shape(shape(1));
    starts[axis_] = 1;
    lines_ = Loops(starts, {layout(0).strides, layout(1).strides});
    if (!group.node().is("scatter_elements")) return;
    copy_.emplace(machine, group.output().dtype(), shape(0), layout(0).strides, layout(0).strides);
    if (inputs.size() == 3) may_overwrite(0, 0);
  }

  void launch(const Launch& launch) override {
    const Indices indices = checked_indices(launch);
    const auto* x = operand<std::byte>(launch, 0);
    const auto* updates = operand<std::byte>(launch, 2);
    std::byte* result = launch.out();
    if (copy_ && x != result) copy_->run(x, result);
    parallel_for(machine_.workers(4 * index_count_), lines_.count(), [&](Range lines, int) {
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        const int64_t start = lines_.offset(line, 0);
        int64_t at = lines_.offset(line, 1);
        for (int64_t step = 0; step < line_.extent; ++step, at += line_.inner) {
          const int64_t found = (start + indices[at] * indexed_.inner) * element_bytes_;
          if (copy_) {
            combine_(updates + at * element_bytes_, result + found, 1);
          } else {
            combine_(x + found, result + at * element_bytes_, 1);
          }
        }
      }
    });
  }

 private:
  AroundAxis line_;
  Loops lines_;
  std::optional<StridedCopy> copy_;  ///< of x, to scatter into
};

bool is_indexing(const Graph& graph, const Node& node) {
  const Dict attrs = node.attrs();
  const auto can_add = [&] {
    const DType dtype = graph.value(node.output()).dtype();
    return dtype == DType::float32 || is_integer(dtype);
  };
  if (node.is("gather") || node.is("gather_elements")) return attrs.only({"axis"});
  if (node.is("gather_backward")) return attrs.only({"axis", "extent"}) && can_add();
  return node.is("scatter_elements") && attrs.only({"axis", "accumulate"}) &&
         (can_add() || !attrs.at<bool>("accumulate"));
}

std::unique_ptr<Kernel> prepare_indexing(const Machine& machine, const Group& group) {
  if (group.node().is("gather")) return make_kernel<Gather>(machine, group);
  if (group.node().is("gather_backward")) return make_kernel<GatherBackward>(machine, group);
  return make_kernel<Elements>(machine, group);
}

}  // namespace

constinit const Family indexing_family{is_indexing, prepare_indexing};

}  // namespace tenon::cpu
