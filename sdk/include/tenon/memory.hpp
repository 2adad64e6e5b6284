// Buffers and streams.
#pragma once

#include <cstddef>
#include <tenon/handle.hpp>

namespace tenon {

/// For host memory only.
template <class T = std::byte>
T* host_pointer(tn_address address) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(address.memory) + address.offset);
}

class Buffer : public Handle<tn_buffer> {
 public:
  using Handle::Handle;

  static Buffer allocate(tn_device* device, uint64_t bytes, tn_stream* stream = nullptr) {
    Buffer buffer;
    check(tn_buffer_allocate(device, bytes, stream, buffer.out()));
    return buffer;
  }

  tn_device* device() const { return tn_buffer_device(get()); }
  tn_address address() const {
    const tn_address start = tn_buffer_address(get());
    if (!start.memory) check(tn_buffer_check(get()));
    return start;
  }
  uint64_t size() const { return tn_buffer_size(get()); }
};

class Stream : public Handle<tn_stream> {
 public:
  using Handle::Handle;
  explicit Stream(tn_device* device) { check(tn_stream_create(device, out())); }

  void copy(const Buffer& to, uint64_t to_offset, const Buffer& from, uint64_t from_offset,
            uint64_t bytes) const {
    check(tn_stream_copy(get(), to.get(), to_offset, from.get(), from_offset, bytes));
  }
  Handle<tn_event> record() const {
    Handle<tn_event> event;
    check(tn_stream_record(get(), event.out()));
    return event;
  }
  Handle<tn_event> fence() const {
    Handle<tn_event> event;
    check(tn_stream_fence(get(), event.out()));
    return event;
  }
  /// Waits for the work so far, and throws its first failure.
  void finish() const { check(tn_event_wait(record().get())); }
};

}  // namespace tenon
