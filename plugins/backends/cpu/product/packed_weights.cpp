#include "product/packed_weights.hpp"

#include "product/blocks.hpp"
#include "spatial/layout.hpp"

namespace tenon::cpu {
namespace {

constexpr uint64_t packed_tag = first_dense_tag;
constexpr uint64_t packed_transposed_tag = first_dense_tag + 1;

// The last two of some extents or strides, as the product sees them.
struct Sides {
  int64_t depth;
  int64_t columns;

  Sides(ShapeView all, bool transposed)
      : depth(all[all.size() - (transposed ? 1 : 2)]),
        columns(all[all.size() - (transposed ? 2 : 1)]) {}
};

class PackingKernel final : public Kernel {
 public:
  PackingKernel(Isa isa, Conversion conversion)
      : kernels_(&block_kernels(isa)), request_(std::move(conversion)) {
    name = "pack";
  }

  void launch(const Launch& launch) override {
    if (request_.from.tag) {
      rearrange(launch.in<float>(0), launch.out<float>());
    } else {
      pack(launch.in<float>(0), launch.out<float>());
    }
  }

 private:
  void pack(const float* from, float* to) const {
    const bool transposed = request_.to.tag == packed_transposed_tag;
    const Sides size(request_.shape, transposed);
    const Sides strides(request_.from.strides, transposed);
    kernels_->pack_right({from, strides.depth, strides.columns}, size.depth, size.columns, to);
  }

  // Only for weights that something else reads after their original has been released.
  void rearrange(const float* from, float* to) const {
    if (request_.to.tag) std::memset(to, 0, request_.to.bytes);
    const Sides size(request_.shape, false);
    for (int64_t row = 0; row < size.depth; ++row) {
      for (int64_t column = 0; column < size.columns; ++column) {
        to[offset(request_.to, row, column)] = from[offset(request_.from, row, column)];
      }
    }
  }

  int64_t offset(const Layout& layout, int64_t row, int64_t column) const {
    if (!layout.tag) {
      const Sides strides(layout.strides, false);
      return row * strides.depth + column * strides.columns;
    }
    const bool transposed = layout.tag == packed_transposed_tag;
    if (transposed) std::swap(row, column);
    const Sides size(request_.shape, transposed);
    const Panels panels = kernels_->packed(nullptr, size.depth, size.columns);
    return column / kernels_->panel_width * panels.panel_stride + row * panels.row_stride +
           column % kernels_->panel_width;
  }

  const BlockKernels* kernels_;
  Conversion request_;
};

}  // namespace

Layout packed_layout(Isa isa, ShapeView shape, bool transposed) {
  const Sides size(shape, transposed);
  return {transposed ? packed_transposed_tag : packed_tag,
          {},
          block_kernels(isa).packed_size(size.depth, size.columns) * sizeof(float)};
}

std::unique_ptr<Kernel> make_packing_kernel(const Machine& machine, const Conversion& conversion) {
  return std::make_unique<PackingKernel>(machine.isa, conversion);
}

}  // namespace tenon::cpu
