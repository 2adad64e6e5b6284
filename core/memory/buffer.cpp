#include "memory/buffer.hpp"

#include <sys/mman.h>

#include "arguments.hpp"
#include "memory/arena.hpp"
#include "runtime.hpp"

using namespace tenon;
using namespace tenon::core;

tn_buffer::tn_buffer(tn_device* owner, uint64_t bytes, tn_stream* used_on)
    : device(owner->home), pool(owner), size(bytes) {
  if (size) {
    allocate(used_on);
    return;
  }
  hold.emplace(device->runtime);
  // Not even a copy of nothing may be given a null pointer.
  alignas(TN_ALIGNMENT) static char nothing;
  if (device->is_host) address.memory = &nothing;
}

tn_buffer::~tn_buffer() {
  if (arena) {
    arena->take_back(*this, Loss::collected);
  } else if (!is_lost()) {
    give_back();
  }
}

void tn_buffer::allocate(tn_stream* used_on) {
  address = pool->allocate(size, used_on);
  source = Source::allocated;
  if (used_on) stream = Stream(used_on);
}

void tn_buffer::lose(Loss reason) noexcept {
  Loss expected = Loss::none;
  if (!loss.compare_exchange_strong(expected, reason)) return;
  if (!hold) hold.emplace(device->runtime);
  give_back();
}

void tn_buffer::explain_loss() const {
  const Loss reason = loss;
  require(reason != Loss::collected, "the tensor was collected, and has no storage any more");
  fail(TN_INVALID, "the tensor lay in the workspace ", quote(arena->name()),
       reason == Loss::scope_closed      ? ", in a scope that has ended"
       : reason == Loss::ring_came_round ? ", whose ring has come round to it"
                                         : ", whose memory has been freed",
       "; detach or leverage what must last longer");
}

void tn_buffer::give_back() noexcept {
  switch (source) {
    case Source::allocated: pool->free(address, size, stream.get()); break;
    case Source::mapped:
      if (address.memory) munmap(address.memory, address.offset + size);
      device->remove_mapped(size);
      break;
    case Source::borrowed:
      if (release_borrowed) release_borrowed(context);
      break;
    case Source::arena:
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
    given(buffer, "the result");
    *buffer = new tn_buffer(given(device, "the device"), bytes, stream);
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
uint64_t tn_buffer_size(const tn_buffer* buffer) { return buffer->size; }

tn_address tn_buffer_address(const tn_buffer* buffer) {
  return buffer->is_lost() ? tn_address{} : buffer->address;
}

tn_error* tn_buffer_check(const tn_buffer* buffer) {
  return guard([&] { given(buffer, "the buffer")->check_memory(); });
}

const char* tn_buffer_workspace(const tn_buffer* buffer) {
  return buffer->arena ? buffer->arena->name().c_str() : nullptr;
}
