/* An executor runs graphs. Each session and each trainer has an instance of its own, whose
 * programs may share memory: calls to an instance and its programs are [serial] as a whole, and the
 * programs are destroyed first. */
#pragma once

#include <tenon/c/graph.h>

TN_BEGIN_DECLS

#define TN_EXECUTOR_INTERFACE "tenon.executor/0"

typedef struct tn_run {
  uint64_t struct_size;
  tn_tensor* const* inputs; /* in the graph's order, already checked against it */
  /* Arrive as NULLs, and are given row-major host data. The caller releases what they hold, even
   * after a failure. */
  tn_tensor** outputs;
  /* Called on the running thread at each observation (see trace.h), with host data that is valid
   * until it returns. A failure ends the run. May be NULL. */
  tn_error* (*observe)(void* context, int64_t point, tn_tensor* const* tensors, uint64_t count);
  void* context;
} tn_run;

typedef struct tn_program {
  uint64_t struct_size;
  void* state;
  void (*destroy)(void* state);
  /* Returns when all work has finished and the graph's updates are made. */
  tn_error* (*run)(void* state, const tn_run* run);
  /* Gets ready for inputs of these types and shapes, so that whatever is unsupported is known now.
   * The report holds what the executor can tell of:
   *   memory_bytes, minimum_bytes           what such a run takes, and the least budget for it
   *   arena_bytes, variable_bytes           the largest parts of what it takes
   *   fallback_ops                          nodes left to reference though another was chosen
   *   recomputed_ops                        nodes that a run computes more than once
   *   node_names, node_ops, node_backends   lists, with an item for each node that runs */
  tn_error* (*plan)(void* state, tn_tensor* const* inputs, tn_dict** report);
} tn_program;

typedef struct tn_executor {
  uint64_t struct_size;
  void* state;
  void (*destroy)(void* state);
  /* Completes `program` with tn_fill(). The graph may hold any ops and open dimensions; modal ops
   * run as in inference. */
  tn_error* (*load)(void* state, tn_graph* graph, tn_program* program);
} tn_executor;

TN_END_DECLS
