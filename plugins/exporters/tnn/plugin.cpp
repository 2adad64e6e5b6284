#include <cstring>
#include <tenon/plugin/exporter.hpp>

#include "common/atomic_file.hpp"
#include "common/tnn/frame.hpp"
#include "description.hpp"

namespace tenon::tnn {
namespace {

Header header_for(const Description& description) {
  Header header{
      .description_checksum = checksum(description.bytes.data(), description.bytes.size()),
      .description_bytes = description.bytes.size()};
  header.file_bytes = header.weights_offset() + description.weight_bytes;
  return header;
}

/// Hands the file's bytes to `put`, in order. At most one weight is copied at a time.
template <class Put>
void write_file(const Header& header, const Description& description, Put put) {
  uint64_t written = 0;
  const auto put_aligned = [&](const void* data, uint64_t bytes) {
    static constexpr char zeros[alignment] = {};
    put(zeros, aligned(written) - written);
    if (bytes) put(data, bytes);
    written = aligned(written) + bytes;
  };
  put_aligned(header.encode().data(), header_bytes);
  put_aligned(description.bytes.data(), description.bytes.size());
  put_aligned(nullptr, 0);
  for (const Tensor& weight : description.weights)
    put_aligned(weight.bytes() ? weight.to_host().data() : nullptr, weight.bytes());
}

class TnnExporter : public Exporter {
 public:
  const char* extension() const override { return ".tnn"; }

  void save(const Graph& model, const std::string& path) override {
    AtomicFile file(path);
    const Description description = describe(model, Checksums::on);
    write_file(header_for(description), description,
               [&](const void* data, uint64_t bytes) { file.write(data, bytes); });
    file.commit();
  }

  Buffer save_bytes(const Graph& model) override {
    const Description description = describe(model, Checksums::on);
    const Header header = header_for(description);
    Buffer buffer = Buffer::allocate(model.runtime().host(), header.file_bytes);
    std::byte* next = host_pointer(buffer.address());
    write_file(header, description, [&](const void* data, uint64_t bytes) {
      std::memcpy(next, data, bytes);
      next += bytes;
    });
    return buffer;
  }

  void check_model(const Graph& model) override { describe(model, Checksums::off); }
};

}  // namespace
}  // namespace tenon::tnn

TENON_PLUGIN("tnn-exporter", "0.1.0", registrar) {
  registrar.add<tenon::tnn::TnnExporter>("tnn", "Writes any model in Tenon's own format");
}
