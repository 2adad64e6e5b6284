#include "access.cuh"
#include "common/scalar_math.hpp"
#include "grid.cuh"
#include "spatial.hpp"

namespace tenon::cuda {
namespace {

/// Of taps or of places, without `end`.
struct Range {
  int first, end;

  __device__ int size() const { return end > first ? end - first : 0; }
};

/// The taps of the window at `place` that fall inside the input.
__device__ Range taps_inside(const PoolAxis& axis, int place) {
  const int origin = place * axis.stride - axis.pad;
  const auto reaching = [&](int distance) {
    return distance > 0 ? (distance - 1) / axis.dilation + 1 : 0;
  };
  return {reaching(-origin), scalar::minimum(reaching(axis.input - origin), axis.kernel)};
}

__device__ int tapped(const PoolAxis& axis, int place, int tap) {
  return place * axis.stride - axis.pad + tap * axis.dilation;
}

/// The places whose windows span `coordinate`.
__device__ Range places_over(const PoolAxis& axis, int coordinate) {
  const int padded = coordinate + axis.pad;
  const int beyond = padded - axis.dilation * (axis.kernel - 1);
  return {beyond > 0 ? (beyond - 1) / axis.stride + 1 : 0,
          scalar::minimum(padded / axis.stride + 1, axis.output)};
}

/// The tap of that window that falls on it, or -1.
__device__ int tap_on(const PoolAxis& axis, int place, int coordinate) {
  const int distance = coordinate - tapped(axis, place, 0);
  return distance % axis.dilation == 0 ? distance / axis.dilation : -1;
}

__device__ float divisor(const Pool& pool, int z, int y, int x) {
  const auto& [depth, height, width] = pool.axes;
  return static_cast<float>(pool.kind == Pool::Kind::average_with_padding
                                ? depth.kernel * height.kernel * width.kernel
                                : taps_inside(depth, z).size() * taps_inside(height, y).size() *
                                      taps_inside(width, x).size());
}

__device__ int position_at(const Pool& pool, int64_t index) {
  return pool.has_wide_positions ? static_cast<const int32_t*>(pool.positions)[index]
                                 : static_cast<const uint8_t*>(pool.positions)[index];
}

constexpr int64_t input_count(const Pool& pool) {
  return pool.planes * pool.axes[0].input * pool.axes[1].input * pool.axes[2].input;
}
constexpr int64_t output_count(const Pool& pool) {
  return pool.planes * pool.axes[0].output * pool.axes[1].output * pool.axes[2].output;
}

__global__ void pool_kernel(const __grid_constant__ Pool pool) {
  const PoolAxis &depth = pool.axes[0], &height = pool.axes[1], &width = pool.axes[2];
  for_each_item(output_count(pool), [&](int64_t index) {
    int64_t plane = index;
    const auto x = static_cast<int>(take_axis(plane, width.output));
    const auto y = static_cast<int>(take_axis(plane, height.output));
    const auto z = static_cast<int>(take_axis(plane, depth.output));
    const Range zs = taps_inside(depth, z), ys = taps_inside(height, y), xs = taps_inside(width, x);

    float sum = 0, best = -std::numeric_limits<float>::infinity();
    int position = -1;
    for (int i = zs.first; i < zs.end; ++i) {
      for (int j = ys.first; j < ys.end; ++j) {
        const int64_t row =
            (plane * depth.input + tapped(depth, z, i)) * height.input + tapped(height, y, j);
        for (int k = xs.first; k < xs.end; ++k) {
          const float element = pool.from[row * width.input + tapped(width, x, k)];
          sum += element;
          if (position >= 0 && !scalar::beats(element, best)) continue;
          best = element;
          position = (i * height.kernel + j) * width.kernel + k;
        }
      }
    }
    if (pool.kind != Pool::Kind::max) {
      pool.to[index] = position < 0 ? 0 : sum / divisor(pool, z, y, x);
      return;
    }
    pool.to[index] = best;
    store_element<int64_t>(pool.positions, pool.has_wide_positions ? Type::int32 : Type::uint8,
                           index, scalar::maximum(position, 0));
  });
}

// Each element of the input collects from the windows over it, so no two threads share a sum.
__global__ void pool_backward_kernel(const __grid_constant__ Pool pool) {
  const PoolAxis &depth = pool.axes[0], &height = pool.axes[1], &width = pool.axes[2];
  for_each_item(pool.fault ? output_count(pool) : 0, [&](int64_t index) {
    const int position = position_at(pool, index);
    if (position < 0 || position >= depth.kernel * height.kernel * width.kernel)
      raise(pool.fault, position);
  });
  for_each_item(input_count(pool), [&](int64_t index) {
    int64_t plane = index;
    const auto x = static_cast<int>(take_axis(plane, width.input));
    const auto y = static_cast<int>(take_axis(plane, height.input));
    const auto z = static_cast<int>(take_axis(plane, depth.input));
    const Range zs = places_over(depth, z), ys = places_over(height, y), xs = places_over(width, x);

    float sum = 0;
    for (int c = zs.first; c < zs.end; ++c) {
      for (int b = ys.first; b < ys.end; ++b) {
        const int i = tap_on(depth, c, z), j = tap_on(height, b, y);
        for (int a = xs.first; a < xs.end && i >= 0 && j >= 0; ++a) {
          const int k = tap_on(width, a, x);
          if (k < 0) continue;
          const int64_t place = ((plane * depth.output + c) * height.output + b) * width.output + a;
          if (pool.kind != Pool::Kind::max) {
            sum += pool.from[place] / divisor(pool, c, b, a);
          } else if (position_at(pool, place) == (i * height.kernel + j) * width.kernel + k) {
            sum += pool.from[place];
          }
        }
      }
    }
    pool.to[index] = sum;
  });
}

/// Both ways, a result is of_dy dy + of_centred (x - mean) + constant.
struct ChannelTerms {
  float mean, of_dy, of_centred, constant;
};

__device__ ChannelTerms terms_at(const NormalizeChannels& norm, int64_t index) {
  int64_t planes = quotient(index, norm.plane);
  const int64_t channel = take_axis(planes, norm.channels);
  const float inverse = 1 / std::sqrt(norm.variance[channel] + norm.epsilon);
  const float gain = norm.scale[channel] * inverse;
  if (!norm.dy) return {norm.mean[channel], 0, gain, norm.bias[channel]};
  return {norm.mean[channel], gain, -gain * inverse * (norm.dscale[channel] * norm.per_member),
          -gain * (norm.dbias[channel] * norm.per_member)};
}

__global__ void normalize_channels_kernel(const __grid_constant__ NormalizeChannels norm) {
  for_each_item(ceil_div(norm.count, 4), [&](int64_t item) {
    const int64_t first = item * 4;
    const int count = lanes_from(first, norm.count);
    const Quad x = load_quad(norm.x + first, count);
    Quad result = norm.dy ? load_quad(norm.dy + first, count) : Quad{};
    ChannelTerms terms{};
    for_each_lane(count, [&](int lane) {
      if (lane == 0 || norm.plane % 4 != 0) terms = terms_at(norm, first + lane);
      result[lane] =
          terms.of_dy * result[lane] + terms.of_centred * (x[lane] - terms.mean) + terms.constant;
    });
    store_quad(norm.result + first, count, result);
  });
}

}  // namespace

cudaError_t enqueue(const Pool& pool, cudaStream_t stream) {
  return pool.is_backward ? launch(pool_backward_kernel, grid_for(input_count(pool)), pool, stream)
                          : launch(pool_kernel, grid_for(output_count(pool)), pool, stream);
}

cudaError_t enqueue(const NormalizeChannels& norm, cudaStream_t stream) {
  return launch(normalize_channels_kernel, grid_for(ceil_div(norm.count, 4)), norm, stream);
}

}  // namespace tenon::cuda
