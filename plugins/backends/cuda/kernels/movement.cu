#include "access.cuh"
#include "common/scalar_math.hpp"
#include "grid.cuh"
#include "movement.hpp"

namespace tenon::cuda {
namespace {

/// From 0; or negative, with the fault raised.
__device__ int64_t index_at(const IndexList& list, int64_t place) {
  const int64_t index = list.is_wide ? static_cast<const int64_t*>(list.data)[place]
                                     : static_cast<const int32_t*>(list.data)[place];
  if (index >= -list.extent && index < list.extent) return index < 0 ? index + list.extent : index;
  raise(list.fault, index);
  return -1;
}

__global__ void copy_kernel(const __grid_constant__ Copy copy) {
  const void* from = copy.from ? copy.from : &copy.filler;
  for_each_item(copy.count, [&](int64_t index) {
    move_unit(copy.to, offset_at(copy.to_walk, index), from, offset_at(copy.from_walk, index),
              copy.unit);
  });
}

__global__ void gather_kernel(const __grid_constant__ Gather gather) {
  for_each_item(gather.outer * gather.items * gather.inner, [&](int64_t index) {
    int64_t outer = index;
    const int64_t column = take_axis(outer, gather.inner);
    const int64_t row = index_at(gather.indices, take_axis(outer, gather.items));
    if (row < 0) return;
    move_unit(gather.to, index, gather.from,
              (outer * gather.indices.extent + row) * gather.inner + column, gather.unit);
  });
}

__global__ void spans_kernel(const __grid_constant__ GatherBackward backward) {
  for_each_item(backward.items, [&](int64_t item) {
    const int64_t row = index_at(backward.indices, item);
    if (row < 0) return;
    atomicMin(&backward.spans[row].first, static_cast<uint32_t>(item));
    atomicMin(&backward.spans[row].last, ~static_cast<uint32_t>(item));
  });
}

constexpr int warp_columns = warp_size * 4;

constexpr int64_t warps_of(const GatherBackward& backward) {
  return backward.outer * backward.indices.extent * ceil_div(backward.inner, warp_columns);
}

// A warp owns some columns of one row. It looks through the row's span 32 items at a time.
__global__ void gather_backward_kernel(const __grid_constant__ GatherBackward backward) {
  for_each_item(warps_of(backward) * warp_size, [&](int64_t thread) {
    const int64_t lane = thread % warp_size;
    int64_t outer = thread / warp_size;
    const int64_t column =
        take_axis(outer, ceil_div(backward.inner, warp_columns)) * warp_columns + lane * 4;
    const int64_t row = take_axis(outer, backward.indices.extent);
    const int count = column < backward.inner ? lanes_from(column, backward.inner) : 0;

    Quad sum{};
    const int64_t last = ~backward.spans[row].last;
    for (int64_t first = backward.spans[row].first; first <= last; first += warp_size) {
      const bool is_hit = first + lane <= last && index_at(backward.indices, first + lane) == row;
      for (unsigned hits = __ballot_sync(whole_warp, is_hit); hits && count; hits &= hits - 1) {
        const int64_t item = outer * backward.items + first + __ffs(static_cast<int>(hits)) - 1;
        const Quad slice = load_quad(backward.from + item * backward.inner + column, count);
        for_each_lane(4, [&](int at) { sum[at] += slice[at]; });
      }
    }
    if (count) {
      store_quad(backward.to + (outer * backward.indices.extent + row) * backward.inner + column,
                 count, sum);
    }
  });
}

__global__ void gather_elements_kernel(const __grid_constant__ GatherElements gather) {
  for_each_item(gather.count, [&](int64_t index) {
    const int64_t place = index_at(gather.indices, index);
    if (place < 0) return;
    move_unit(gather.to, index, gather.from, offset_at(gather.lines, index) + place * gather.stride,
              gather.unit);
  });
}

template <class Wide>
__device__ void accumulate(const ScatterElements& scatter, int64_t to, int64_t from) {
  store_element(scatter.to, scatter.type, to,
                scalar::add(load_element<Wide>(scatter.to, scatter.type, to),
                            load_element<Wide>(scatter.updates, scatter.type, from)));
}

__global__ void scatter_elements_kernel(const __grid_constant__ ScatterElements scatter) {
  for_each_item(scatter.lines, [&](int64_t line) {
    const int64_t to_start = offset_at(scatter.to_lines, line);
    int64_t from = offset_at(scatter.update_lines, line);
#pragma unroll 1
    for (int64_t step = 0; step < scatter.length; ++step, from += scatter.update_stride) {
      const int64_t place = index_at(scatter.indices, from);
      if (place < 0) return;
      const int64_t to = to_start + place * scatter.to_stride;
      if (!scatter.accumulates) {
        move_unit(scatter.to, to, scatter.updates, from, scatter.unit);
      } else if (is_real(scatter.type)) {
        accumulate<double>(scatter, to, from);
      } else {
        accumulate<int64_t>(scatter, to, from);
      }
    }
  });
}

}  // namespace

cudaError_t enqueue(const Copy& copy, cudaStream_t stream) {
  return launch(copy_kernel, grid_for(copy.count), copy, stream);
}

cudaError_t enqueue(const Gather& gather, cudaStream_t stream) {
  return launch(gather_kernel, grid_for(gather.outer * gather.items * gather.inner), gather,
                stream);
}

cudaError_t enqueue(const GatherBackward& backward, cudaStream_t stream) {
  const size_t bytes = backward.indices.extent * sizeof(GatherBackward::Span);
  if (const cudaError_t error = cudaMemsetAsync(backward.spans, 0xff, bytes, stream)) return error;
  if (const cudaError_t error = launch(spans_kernel, grid_for(backward.items), backward, stream))
    return error;
  return launch(gather_backward_kernel, grid_for(warps_of(backward) * warp_size), backward, stream);
}

cudaError_t enqueue(const GatherElements& gather, cudaStream_t stream) {
  return launch(gather_elements_kernel, grid_for(gather.count), gather, stream);
}

cudaError_t enqueue(const ScatterElements& scatter, cudaStream_t stream) {
  return launch(scatter_elements_kernel, grid_for(scatter.lines), scatter, stream);
}

}  // namespace tenon::cuda
