/* Devices and counted memory. Every tensor byte passes through here. */
#pragma once

#include <tenon/c/base.h>

TN_BEGIN_DECLS

#define TN_ALIGNMENT 64

/* A place in a device's memory. On the host `memory` is a pointer; elsewhere only the driver knows
 * what it means. This struct never grows. */
typedef struct tn_address {
  void* memory;
  uint64_t offset;
} tn_address;

typedef struct tn_memory_usage {
  uint64_t struct_size;
  uint64_t live;   /* held by buffers, mapped files included */
  uint64_t cached; /* held by the allocator beyond that */
  uint64_t peak;   /* the most that the two have come to: what `memory_budget` limits */
} tn_memory_usage;

/* Devices live as long as their runtime. */
TN_API tn_device* TN_FN(tn_host_device)(tn_runtime* runtime);
TN_API void TN_FN(tn_device_usage)(tn_device* device, tn_memory_usage* usage);

/* Returns every cached block to the system. */
TN_API void TN_FN(tn_device_purge)(tn_device* device);

/* Uninitialised and aligned, from the allocator that the option `allocator` named when the device
 * first allocated. `stream` is where it is used, and so where it is freed; it may be NULL. */
TN_API tn_error* TN_FN(tn_buffer_allocate)(tn_device* device, uint64_t bytes, tn_stream* stream,
                                           tn_buffer** buffer);

/* Host memory that stays the caller's: never written by Tenon, and not counted. `release` may be
 * NULL, and is called, on any thread, once the buffer has gone. */
TN_API tn_error* TN_FN(tn_buffer_borrow)(tn_runtime* runtime, const void* data, uint64_t bytes,
                                         void (*release)(void* context), void* context,
                                         tn_buffer** buffer);

TN_API void TN_FN(tn_buffer_retain)(tn_buffer* buffer);
TN_API void TN_FN(tn_buffer_release)(tn_buffer* buffer);
TN_API tn_device* TN_FN(tn_buffer_device)(const tn_buffer* buffer);
TN_API tn_address TN_FN(tn_buffer_address)(const tn_buffer* buffer);
TN_API uint64_t TN_FN(tn_buffer_size)(const tn_buffer* buffer);

TN_END_DECLS
