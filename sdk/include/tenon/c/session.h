/* A session runs one model, in inference mode, on the executor that the option `executor` names.
 * Calls from several threads take turns. */
#pragma once

#include <tenon/c/graph.h>

TN_BEGIN_DECLS

typedef struct tn_session tn_session;

TN_API tn_error* TN_FN(tn_session_create)(tn_graph* model, tn_session** session);
TN_API void TN_FN(tn_session_release)(tn_session* session);

/* Takes tensors by name, and checks their types and shapes against the model. The key "" stands for
 * a model's only input. The outputs are row-major data on the host, each under the name that the
 * model gives it. The name of a value that is no input puts the tensor in its place, and an input
 * that the outputs do not need may be left out.
 *
 * Here and in training, these inputs follow from the token ids if they are left out:
 * attention_mask (ones), token_type_ids (zeros), position_ids (counting up) and those whose names
 * start with past_key_values (empty). */
TN_API tn_error* TN_FN(tn_session_run)(tn_session* session, const tn_dict* inputs,
                                       tn_dict** outputs);

/* Plans such a run, for which placeholders will do, and reports as tn_program.plan does. A memory
 * budget that is too small is no failure here, as it is for a run: the report then holds
 * minimum_bytes. If shapes or branches depend on the data, the list "data_dependent" names the
 * nodes that were found to; with placeholders the plan then ends at the first. */
TN_API tn_error* TN_FN(tn_session_plan)(tn_session* session, const tn_dict* inputs,
                                        tn_dict** report);

TN_END_DECLS
