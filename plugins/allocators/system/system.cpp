// Keeps nothing: every block comes from the device, and goes back to it.
#include <tenon/plugin/allocator.hpp>

namespace tenon {
namespace {

class System final : public Allocator {
 public:
  tn_address allocate(tn_device* device, uint64_t bytes, tn_stream* /*stream*/) override {
    tn_address address{};
    check(tn_raw_allocate(device, bytes, &address.memory));
    return address;
  }

  void free(tn_device* device, tn_address address, uint64_t bytes,
            tn_stream* stream) noexcept override {
    wait_for(stream);
    tn_raw_free(device, address.memory, bytes);
  }
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN("system", "0.1.0", registrar) {
  registrar.add<tenon::System>("system", "Takes every block from the system, and keeps none");
}
