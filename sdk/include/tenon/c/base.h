/* The rules that every header of the C ABI follows.
 *
 * Failure    A function that can fail returns a tn_error*, NULL on success. After a failure its
 *            out-parameters hold nothing that must be released.
 * Ownership  Handles are counted. One that arrives through an out-parameter is the caller's to
 *            release; arguments and plain return values are borrowed. Releasing NULL does nothing.
 *            A handle keeps its runtime alive, and serves that runtime alone.
 * Structs    One that starts with struct_size grows only at its end, and zero in a new field means
 *            the old behaviour. Set the size, zero the rest, and pass it by pointer.
 * Text       UTF-8, ended by a zero byte, and copied if it is kept.
 * Threads    A function may be called from any thread unless it says otherwise. A callback marked
 *            [serial] is called from one thread at a time for each instance; one marked [parallel]
 *            may be called from several at once. No exception or longjmp crosses the boundary.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TN_ABI_VERSION 1

#ifdef __cplusplus
#define TN_BEGIN_DECLS extern "C" {
#define TN_END_DECLS }
#else
#define TN_BEGIN_DECLS
#define TN_END_DECLS
#endif

/* A program links libtenon. A plugin links nothing: with TN_PLUGIN defined, each function is a
 * pointer of the same name, private to the plugin, which tn_bind() fills in. */
#ifdef TN_PLUGIN
#define TN_API __attribute__((weak, visibility("hidden")))
#define TN_FN(name) (*name)
#else
#define TN_API __attribute__((visibility("default")))
#define TN_FN(name) name
#endif

TN_BEGIN_DECLS

typedef struct tn_buffer tn_buffer;
typedef struct tn_device tn_device;
typedef struct tn_dict tn_dict;
typedef struct tn_error tn_error;
typedef struct tn_graph tn_graph;
typedef struct tn_op tn_op;
typedef struct tn_registrar tn_registrar;
typedef struct tn_runtime tn_runtime;
typedef struct tn_stream tn_stream;
typedef struct tn_tensor tn_tensor;
typedef struct tn_trainer tn_trainer;
typedef struct tn_workspace tn_workspace;

/* Copies the fields that two versions of a sized struct share. `to` keeps its own size. */
static inline void tn_fill(void* to, const void* from) {
  const uint64_t to_size = *(const uint64_t*)to;
  const uint64_t from_size = *(const uint64_t*)from;
  const uint64_t shared = to_size < from_size ? to_size : from_size;
  if (shared > sizeof shared) {
    memcpy((uint64_t*)to + 1, (const uint64_t*)from + 1, shared - sizeof shared);
  }
}

TN_END_DECLS
