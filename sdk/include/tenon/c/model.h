/* Models in files. The work is done by importer and exporter plugins. */
#pragma once

#include <tenon/c/graph.h>

TN_BEGIN_DECLS

/* `source` is a path, or a name such as "zoo:cnn". `importer` is a spec, or NULL for the one that
 * recognises the content. `sizes` may be NULL: see tn_dataset_sizes(). */
TN_API tn_error* TN_FN(tn_model_load)(tn_runtime* runtime, const char* source, const char* importer,
                                      const tn_dict* sizes, tn_graph** model);

/* Writes the model with its variables' present values, whole or not at all. `exporter` is a spec,
 * or NULL for the one that takes the path's ending. */
TN_API tn_error* TN_FN(tn_model_save)(tn_graph* model, const char* path, const char* exporter);

/* Fails where saving plainly would: worth asking before a long run. */
TN_API tn_error* TN_FN(tn_model_check_save)(tn_graph* model, const char* path,
                                            const char* exporter);

TN_END_DECLS
