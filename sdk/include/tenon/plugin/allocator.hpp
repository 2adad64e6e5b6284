// The base class of allocators. c/draft/allocator.h has the contracts.
#pragma once

#include <tenon/plugin/registrar.hpp>

namespace tenon {

class Allocator : public Implementation {
 public:
  static constexpr const char* interface_id = TN_ALLOCATOR_INTERFACE;

  virtual tn_address allocate(tn_device* device, uint64_t bytes, tn_stream* stream) = 0;
  virtual void free(tn_device* device, tn_address address, uint64_t bytes,
                    tn_stream* stream) noexcept = 0;
  virtual void purge(tn_device* /*device*/) noexcept {}

  static tn_allocator to_c(std::unique_ptr<Allocator> allocator) {
    auto table = owning<tn_allocator>(std::move(allocator));
    table.allocate = [](void* state, tn_device* device, uint64_t bytes, tn_stream* stream,
                        tn_address* address) {
      return guard(
          [&] { *address = static_cast<Allocator*>(state)->allocate(device, bytes, stream); });
    };
    table.free = [](void* state, tn_device* device, tn_address address, uint64_t bytes,
                    tn_stream* stream) {
      static_cast<Allocator*>(state)->free(device, address, bytes, stream);
    };
    table.purge = [](void* state, tn_device* device) {
      static_cast<Allocator*>(state)->purge(device);
    };
    return table;
  }
};

}  // namespace tenon
