// Messages cross gRPC as plain bytes, so no service code is generated.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <vector>

namespace tenon::serving {

inline grpc::ByteBuffer to_buffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

/// Leaves the buffer empty.
inline std::string take_bytes(grpc::ByteBuffer& buffer) {
  std::string bytes;
  if (std::vector<grpc::Slice> slices; buffer.Valid() && buffer.Dump(&slices).ok()) {
    bytes.reserve(buffer.Length());
    for (const grpc::Slice& slice : slices)
      bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  buffer.Clear();
  return bytes;
}

}  // namespace tenon::serving
