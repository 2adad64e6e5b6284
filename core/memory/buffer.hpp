// A block of memory, and how it is given back.
#pragma once

#include <tenon/memory.hpp>

#include "counted.hpp"
#include "memory/device.hpp"
#include "memory/input_file.hpp"
#include "runtime_hold.hpp"

struct tn_buffer : tenon::core::Counted<tn_buffer> {
  enum class Source { none, allocated, mapped, borrowed };

  tn_buffer(tn_device* owner, uint64_t bytes)
      : runtime(owner->runtime), device(owner), size(bytes) {}
  ~tn_buffer();

  bool is_writable() const { return source == Source::none || source == Source::allocated; }
  bool holds(uint64_t offset, uint64_t bytes) const {
    return offset <= size && bytes <= size - offset;
  }

  const tenon::core::RuntimeHold runtime;
  tn_device* const device;
  const uint64_t size;
  Source source = Source::none;
  tn_address address{};
  tenon::Stream stream;
  void (*release_borrowed)(void* context) = nullptr;
  void* context = nullptr;
};

namespace tenon::core {

/// Read-only, and counted. The range lies within the file, and is not empty.
Buffer map_file(tn_runtime* runtime, const InputFile& file, uint64_t offset, uint64_t bytes);

}  // namespace tenon::core
