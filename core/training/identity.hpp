// Fingerprints that tell one model or dataset from another. Checkpoints hold them, so what they
// are computed from must never change.
#pragma once

#include "training/batches.hpp"

namespace tenon::core {

int64_t fingerprint_of_text(std::string_view text);
int64_t fingerprint_of_tensor(const Tensor& tensor);
/// Of its ops, in their order.
int64_t fingerprint_of_nodes(const Graph& model);
/// Of its variables' present values, in any order.
int64_t fingerprint_of_weights(const Graph& model);
/// Of the number of rows, all their labels, and the inputs of as many rows as fit in 32 MiB, evenly
/// spread. It depends on the size of a batch, but not on how many rows are read at a time.
int64_t fingerprint_of_data(BatchReader& data, int64_t batch_size, int64_t rows_at_a_time);

}  // namespace tenon::core
