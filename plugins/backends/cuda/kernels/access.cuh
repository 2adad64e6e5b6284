// Finding, reading and writing elements: floats four at a time, and any type one at a time.
#pragma once

#include <tenon/element_cast.hpp>

#include "operands.hpp"

namespace tenon::cuda {

/// Of numbers that are not negative. Dividing 64 bits takes several times as long as 32.
__device__ inline int64_t quotient(int64_t a, int64_t b) {
  if ((a | b) >> 32 == 0) return static_cast<uint32_t>(a) / static_cast<uint32_t>(b);
  return a / b;
}

/// index % extent; and index becomes index / extent.
__device__ inline int64_t take_axis(int64_t& index, int64_t extent) {
  const int64_t rest = quotient(index, extent);
  const int64_t place = index - rest * extent;
  index = rest;
  return place;
}

__device__ inline int64_t offset_at(const Walk& walk, int64_t index) {
  int64_t offset = 0;
#pragma unroll 1
  for (int axis = 0; axis < walk.rank - 1; ++axis)
    offset += take_axis(index, walk.extents[axis]) * walk.strides[axis];
  return offset + index * walk.strides[walk.rank - 1];
}

/// Four neighbours, which make one 16-byte access where they are all there and aligned.
struct alignas(16) Quad {
  float lanes[4];

  __device__ float& operator[](int lane) { return lanes[lane]; }
  __device__ float operator[](int lane) const { return lanes[lane]; }
};

template <class Visit>
__device__ void for_each_lane(int count, Visit visit) {
#pragma unroll
  for (int lane = 0; lane < 4; ++lane) {
    if (lane < count) visit(lane);
  }
}

/// How many of the four from `first` on lie before `end`.
__device__ inline int lanes_from(int64_t first, int64_t end) {
  return end - first < 4 ? static_cast<int>(end - first) : 4;
}

__device__ inline bool is_whole_quad(const void* address, int count) {
  return count == 4 && reinterpret_cast<uintptr_t>(address) % sizeof(Quad) == 0;
}

/// Lanes from `count` on are 0.
template <class T>
__device__ Quad load_quad(const T* from, int count, int64_t stride = 1) {
  if constexpr (std::same_as<T, float>) {
    if (stride == 1 && is_whole_quad(from, count)) return *reinterpret_cast<const Quad*>(from);
  }
  Quad quad{};
  for_each_lane(count, [&](int lane) { quad[lane] = from[lane * stride]; });
  return quad;
}

/// `first` is a multiple of 4.
template <class T>
__device__ Quad load_quad(const T* from, const Walk& walk, int64_t first, int count) {
  if (walk.rank == 1 || walk.extents[0] % 4 == 0)
    return load_quad(from + offset_at(walk, first), count, walk.strides[0]);
  Quad quad{};
  for_each_lane(count, [&](int lane) { quad[lane] = from[offset_at(walk, first + lane)]; });
  return quad;
}

__device__ inline void store_quad(float* to, int count, const Quad& quad) {
  if (is_whole_quad(to, count)) {
    *reinterpret_cast<Quad*>(to) = quad;
  } else {
    for_each_lane(count, [&](int lane) { to[lane] = quad[lane]; });
  }
}

template <class Visit>
__device__ auto visit_type(Type type, Visit visit) {
  switch (type) {
    case Type::boolean: return visit(bool{});
    case Type::int8: return visit(int8_t{});
    case Type::int16: return visit(int16_t{});
    case Type::int32: return visit(int32_t{});
    case Type::int64: return visit(int64_t{});
    case Type::uint8: return visit(uint8_t{});
    case Type::uint16: return visit(uint16_t{});
    case Type::uint32: return visit(uint32_t{});
    case Type::uint64: return visit(uint64_t{});
    case Type::float16: return visit(Float16{});
    case Type::bfloat16: return visit(BFloat16{});
    case Type::float32: return visit(float{});
    default: return visit(double{});
  }
}

/// As in the reference backend, Wide is double, int64_t or uint64_t, and holds every value.
template <class Wide>
__device__ Wide load_element(const void* from, Type type, int64_t offset) {
  if (type == Type::boolean) return static_cast<const uint8_t*>(from)[offset] != 0;
  return visit_type(type, [&](auto zero) {
    return element_cast<Wide>(static_cast<const decltype(zero)*>(from)[offset]);
  });
}

template <class Wide>
__device__ void store_element(void* to, Type type, int64_t offset, Wide value) {
  visit_type(type, [&](auto zero) {
    static_cast<decltype(zero)*>(to)[offset] = element_cast<decltype(zero)>(value);
  });
}

/// Moves one unit of 1, 2, 4, 8 or 16 bytes. The offsets count units.
__device__ inline void move_unit(void* to, int64_t to_offset, const void* from, int64_t from_offset,
                                 int bytes) {
  const auto move = [&](auto zero) {
    using Unit = decltype(zero);
    static_cast<Unit*>(to)[to_offset] = static_cast<const Unit*>(from)[from_offset];
  };
  switch (bytes) {
    case 1: return move(uint8_t{});
    case 2: return move(uint16_t{});
    case 4: return move(uint32_t{});
    case 8: return move(uint64_t{});
    default: return move(uint4{});
  }
}

}  // namespace tenon::cuda
