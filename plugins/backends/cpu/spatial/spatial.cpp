#include "spatial/spatial.hpp"

namespace tenon::cpu::spatial {

std::vector<NodeId> claim(const Machine&, const Graph&, NodeId, std::span<const uint8_t>) {
  return {};
}
std::unique_ptr<Kernel> prepare(const Machine&, const Group&) { return nullptr; }
std::unique_ptr<Kernel> convert(const Machine&, const Conversion&) { return nullptr; }

}  // namespace tenon::cpu::spatial
