/* A gradient collector differentiates the ops that one thread issues while it records. It issues
 * the gradients as ops too, so under a trace they join the graph. All callbacks are [serial]. */
#pragma once

#include <tenon/c/builder.h>

TN_BEGIN_DECLS

#define TN_COLLECTOR_INTERFACE "tenon.collector/0"

enum { TN_RETAIN_HISTORY = 1 };

typedef struct tn_gradient_request {
  uint64_t struct_size;
  tn_tensor* head;
  tn_tensor* head_gradient;  /* NULL for ones */
  tn_tensor* const* sources; /* each was watched */
  uint64_t source_count;
  uint64_t flags;
} tn_gradient_request;

typedef struct tn_collector {
  uint64_t struct_size;
  void* state;
  void (*destroy)(void* state);
  /* Starts or stops recording the calling thread's ops. What was recorded is kept. */
  tn_error* (*set_recording)(void* state, uint32_t recording);
  /* Follows a floating-point tensor through the ops recorded from now on. */
  tn_error* (*watch)(void* state, tn_tensor* tensor);
  /* One gradient for each source, left NULL where the head does not depend on it; the caller
   * releases them, even after a failure. All ops on the way that lack a gradient are named in one
   * TN_UNSUPPORTED. If it is still recording, the gradients can be differentiated in turn. */
  tn_error* (*gradients)(void* state, const tn_gradient_request* request, tn_tensor** gradients);
} tn_collector;

TN_END_DECLS
