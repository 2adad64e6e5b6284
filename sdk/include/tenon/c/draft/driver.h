/* A device other than the host, as its backend gives it to the core. All callbacks are [parallel],
 * though each stream is used by one thread at a time. Everyone else goes through memory.h and
 * stream.h, so that the core can count. */
#pragma once

#include <tenon/c/memory.h>

TN_BEGIN_DECLS

typedef uint32_t tn_direction;
enum { TN_HOST_TO_DEVICE = 1, TN_DEVICE_TO_HOST = 2, TN_WITHIN_DEVICE = 3 };

typedef struct tn_driver {
  uint64_t struct_size;
  void* state;
  /* Aligned to TN_ALIGNMENT. Freeing waits for any work that uses the memory. */
  tn_error* (*allocate)(void* state, uint64_t bytes, void** memory);
  void (*free)(void* state, void* memory, uint64_t bytes);
  tn_error* (*create_stream)(void* state, void** stream);
  void (*destroy_stream)(void* state, void* stream); /* waits for its work */
  tn_error* (*copy)(void* state, void* stream, tn_direction direction, tn_address to,
                    tn_address from, uint64_t bytes);
  tn_error* (*record_event)(void* state, void* stream, void** event);
  /* Blocks the caller, and returns the first failure before the event, if `stream` is NULL. */
  tn_error* (*wait_event)(void* state, void* stream, void* event);
  uint32_t (*event_has_passed)(void* state, void* event);
  void (*destroy_event)(void* state, void* event);
} tn_driver;

TN_END_DECLS
