// Copying and filling, on any device. Nothing here waits for queued ops.
#pragma once

#include <tenon/tensor.hpp>

#include "memory/buffer.hpp"

namespace tenon::core {

struct Location {
  tn_device* device;
  tn_address address;

  Location operator+(uint64_t bytes) const {
    return {device, {address.memory, address.offset + bytes}};
  }
};

void check_copy(const tn_buffer* to, uint64_t to_offset, const tn_buffer* from,
                uint64_t from_offset, uint64_t bytes);

/// Starts a copy on a driver's stream, and counts it. At most one device other than the host has a
/// part in it; on the host alone it is done at once.
void issue_copy(void* stream, Location to, Location from, uint64_t bytes);

// These have finished when they return.
void fill_bytes(Location to, uint8_t byte, uint64_t bytes);
/// Both are data, of one type and shape, with any strides.
void copy_elements(const Tensor& to, const Tensor& from);

}  // namespace tenon::core
