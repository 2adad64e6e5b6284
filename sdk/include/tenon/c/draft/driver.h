/* A device other than the host, as its backend gives it to the core. All callbacks are [parallel],
 * though each stream is given work by one thread at a time. Everyone else goes through memory.h and
 * stream.h, so that the core can count. */
#pragma once

#include <tenon/c/transfer.h>

TN_BEGIN_DECLS

typedef struct tn_driver {
  uint64_t struct_size;
  void* state;
  /* Aligned to TN_ALIGNMENT. */
  tn_error* (*allocate)(void* state, uint64_t bytes, void** memory);
  void (*free)(void* state, void* memory, uint64_t bytes);
  tn_error* (*create_stream)(void* state, void** stream);
  void (*destroy_stream)(void* state, void* stream); /* waits for its work */
  tn_error* (*copy)(void* state, void* stream, tn_direction direction, tn_address to,
                    tn_address from, uint64_t bytes);
  tn_error* (*record_event)(void* state, void* stream, void** event);
  /* Blocks the caller, and returns the failure that the event carries, if `stream` is NULL. */
  tn_error* (*wait_event)(void* state, void* stream, void* event);
  uint32_t (*event_has_passed)(void* state, void* event);
  void (*destroy_event)(void* state, void* event); /* it need not have passed */
  /* As tn_stream_fence(). NULL where failures are lasting, so that any event will do. */
  tn_error* (*record_fence)(void* state, void* stream, void** event);
  /* NULL: the core copies from the host. */
  tn_error* (*fill)(void* state, void* stream, tn_address to, uint8_t byte, uint64_t bytes);
  /* Aligned host memory that the device reaches directly. Both NULL if any host memory will do. */
  tn_error* (*allocate_pinned)(void* state, uint64_t bytes, void** memory);
  void (*free_pinned)(void* state, void* memory, uint64_t bytes);
} tn_driver;

TN_END_DECLS
