// A copy on disk, for an array whose rows cannot be read one by one where they are.
#pragma once

#include <tenon/runtime.hpp>

#include "array_header.hpp"

namespace tenon::arrays {

/// The elements of `source`, which stands at the first, inflated and row-major in a nameless
/// temporary file. `header` is changed to describe that file.
std::unique_ptr<ByteSource> unpack(RuntimeRef runtime, std::unique_ptr<ByteSource> source,
                                   ArrayHeader& header);

}  // namespace tenon::arrays
