#include "memory/buffer.hpp"

#include <sys/mman.h>

#include "arguments.hpp"
#include "runtime.hpp"

using namespace tenon;
using namespace tenon::core;

tn_buffer::~tn_buffer() {
  switch (source) {
    case Source::allocated: device->free(address, size, stream.get()); break;
    case Source::mapped:
      if (address.memory) munmap(address.memory, address.offset + size);
      device->remove_mapped(size);
      break;
    case Source::borrowed:
      if (release_borrowed) release_borrowed(context);
      break;
    case Source::none: break;
  }
}

Buffer tenon::core::map_file(tn_runtime* runtime, const InputFile& file, uint64_t offset,
                             uint64_t bytes) {
  Buffer buffer;
  *buffer.out() = new tn_buffer(&runtime->host, bytes);
  runtime->host.add_mapped(bytes);
  buffer.get()->source = tn_buffer::Source::mapped;
  const uint64_t lead = offset % getpagesize();
  void* mapping = mmap(nullptr, lead + bytes, PROT_READ, MAP_PRIVATE, file.descriptor(),
                       static_cast<off_t>(offset - lead));
  if (mapping == MAP_FAILED) file.fail_with_errno();
  buffer.get()->address = {mapping, lead};
  return buffer;
}

tn_error* tn_buffer_allocate(tn_device* device, uint64_t bytes, tn_stream* stream,
                             tn_buffer** buffer) {
  return guard([&] {
    auto made = std::make_unique<tn_buffer>(given(device, "the device"), bytes);
    if (bytes) {
      made->address = device->allocate(bytes, stream);
      made->source = tn_buffer::Source::allocated;
      made->stream = Stream(stream);
    } else if (device->is_host) {
      // Not even a copy of nothing may be given a null pointer.
      alignas(TN_ALIGNMENT) static char nothing;
      made->address.memory = &nothing;
    }
    *given(buffer, "the result") = made.release();
  });
}

tn_error* tn_buffer_borrow(tn_runtime* runtime, const void* data, uint64_t bytes,
                           void (*release)(void* context), void* context, tn_buffer** buffer) {
  return guard([&] {
    require(data || !bytes, "the data is NULL");
    tn_buffer*& made = *given(buffer, "the result");
    made = new tn_buffer(&given(runtime, "the runtime")->host, bytes);
    made->source = tn_buffer::Source::borrowed;
    made->address.memory = const_cast<void*>(data);
    made->release_borrowed = release;
    made->context = context;
  });
}

void tn_buffer_retain(tn_buffer* buffer) { tn_buffer::retain(buffer); }
void tn_buffer_release(tn_buffer* buffer) { tn_buffer::release(buffer); }
uint32_t tn_buffer_is_shared(const tn_buffer* buffer) { return buffer->is_shared(); }
tn_device* tn_buffer_device(const tn_buffer* buffer) { return buffer->device; }
tn_address tn_buffer_address(const tn_buffer* buffer) { return buffer->address; }
uint64_t tn_buffer_size(const tn_buffer* buffer) { return buffer->size; }
