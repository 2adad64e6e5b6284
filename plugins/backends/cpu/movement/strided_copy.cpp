#include "movement/strided_copy.hpp"

#include <cstring>

#include "parallel.hpp"
#include "product/blocks.hpp"

namespace tenon::cpu {
namespace {

enum Side { source, target };

template <class Word>
void copy_words(Rectangle<const std::byte> from, Rectangle<std::byte> to, int64_t rows,
                int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const Word* in = reinterpret_cast<const Word*>(from.data) + row * from.row_stride;
    Word* out = reinterpret_cast<Word*>(to.data) + row * to.row_stride;
    if (to.column_stride == 1 && from.column_stride == 1) {
      std::memcpy(out, in, columns * sizeof(Word));
    } else if (to.column_stride == 1 && from.column_stride == 0) {
      const Word word = *in;
#pragma omp simd
      for (int64_t column = 0; column < columns; ++column) out[column] = word;
    } else {
      for (int64_t column = 0; column < columns; ++column) {
        out[column * to.column_stride] = in[column * from.column_stride];
      }
    }
  }
}

// The target is written in order. Where that would take one element from each cache line of the
// source, the tiles are squares of the two operands' innermost axes.
Tiling tile_copy(ShapeView shape, const Shape& from, const Shape& to) {
  constexpr int64_t side = 64;
  Loops loops(shape, {from, to}, axis_order(shape, to));
  auto& axes = loops.axes();
  const auto run = std::find_if(axes.begin(), axes.end(),
                                [](const Loops::Axis& axis) { return axis.strides[source] == 1; });
  const bool transposes = run != axes.end() && axes.back().strides[source] > 1;
  if (transposes) std::rotate(run, run + 1, axes.end() - 1);
  return {std::move(loops), side * side, transposes ? side : side * side};
}

class CopyKernel final : public Kernel {
 public:
  CopyKernel(const Machine& machine, const Conversion& conversion)
      : copy_(machine, conversion.dtype, conversion.shape, conversion.from.strides,
              conversion.to.strides) {
    name = "copy";
  }

  void launch(const Launch& launch) override { copy_.run(launch.in(0), launch.out()); }

 private:
  StridedCopy copy_;
};

}  // namespace

void copy_rectangle(Isa isa, int64_t element_bytes, Rectangle<const std::byte> from,
                    Rectangle<std::byte> to, int64_t rows, int64_t columns) {
  if (element_bytes == 4 && from.row_stride == 1 && from.column_stride > 1 &&
      to.column_stride == 1) {
    block_kernels(isa).transpose(reinterpret_cast<const float*>(from.data), from.column_stride,
                                 columns, rows, reinterpret_cast<float*>(to.data), to.row_stride);
    return;
  }
  switch (element_bytes) {
    case 1: return copy_words<uint8_t>(from, to, rows, columns);
    case 2: return copy_words<uint16_t>(from, to, rows, columns);
    case 4: return copy_words<uint32_t>(from, to, rows, columns);
    default: return copy_words<uint64_t>(from, to, rows, columns);
  }
}

StridedCopy::StridedCopy(const Machine& machine, DType dtype, ShapeView shape, const Shape& from,
                         const Shape& to)
    : isa_(machine.isa),
      element_bytes_(size_of(dtype)),
      tiling_(tile_copy(shape, from, to)),
      workers_(machine.workers(element_count(shape), tiling_.count())) {}

void StridedCopy::run(const std::byte* from, std::byte* to) const {
  parallel_for(workers_, tiling_.count(), [&](Range tiles, int /*worker*/) {
    for (int64_t index = tiles.begin; index < tiles.end; ++index) {
      const Tiling::Tile tile = tiling_.tile(index);
      copy_rectangle(isa_, element_bytes_,
                     {from + tiling_.offset(tile, source) * element_bytes_,
                      tiling_.row_stride(source), tiling_.column_stride(source)},
                     {to + tiling_.offset(tile, target) * element_bytes_,
                      tiling_.row_stride(target), tiling_.column_stride(target)},
                     tile.rows, tile.columns);
    }
  });
}

std::unique_ptr<Kernel> make_copy_kernel(const Machine& machine, const Conversion& conversion) {
  return std::make_unique<CopyKernel>(machine, conversion);
}

}  // namespace tenon::cpu
