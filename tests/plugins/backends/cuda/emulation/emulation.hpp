// An emulation of two GPUs on the host, with doubles of the calls that Tenon makes to the CUDA
// runtime, cuBLASLt, cuDNN and NCCL. The plugins' own sources are built against it. It follows the
// libraries' headers and manuals, and so can show that we do too, but not that they are right.
//
// Nothing runs until it is waited for, so a missing wait shows. Memory starts as NaNs. A call that
// breaks a rule says which on standard error, and fails.
#pragma once

#include <cstdint>
#include <string>

#pragma GCC visibility push(default)

namespace tenon::emulation {

struct Counts {
  uint64_t violations = 0;
  uint64_t kernels = 0;  ///< that the host launched itself, the libraries' included
  uint64_t graphs = 0;   ///< likewise
  uint64_t pinned_upload_bytes = 0;
  uint64_t objects =
      0;  ///< blocks, streams, events, graphs, handles and descriptors that exist now
};

Counts counts();

/// The next call of this function fails, as the library itself might make it.
void fail_next(const std::string& function);

}  // namespace tenon::emulation

#pragma GCC visibility pop
