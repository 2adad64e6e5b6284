#include "arena.hpp"

namespace tenon::planner {

// The largest first, each into the tightest gap among those that live at the same time.
uint64_t pack(std::vector<Block*> blocks) {
  struct Placed {
    uint64_t begin, end;
    size_t first, last;
  };
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](const Block* a, const Block* b) { return a->bytes > b->bytes; });
  std::vector<Placed> placed;  // by `begin`
  uint64_t extent = 0;
  for (Block* block : blocks) {
    const uint64_t size = (block->bytes + TN_ALIGNMENT - 1) / TN_ALIGNMENT * TN_ALIGNMENT;
    uint64_t top = 0;
    uint64_t tightest = UINT64_MAX;
    for (const Placed& other : placed) {
      if (other.last < block->first || other.first > block->last) continue;
      if (other.begin >= top + size && other.begin - top < tightest) {
        tightest = other.begin - top;
        block->offset = top;
      }
      top = std::max(top, other.end);
    }
    if (tightest == UINT64_MAX) block->offset = top;
    extent = std::max(extent, block->offset + size);
    if (extent >> 60)
      fail(TN_OUT_OF_MEMORY, "the model needs more than ", byte_text(extent), " of memory");
    const auto place =
        std::upper_bound(placed.begin(), placed.end(), block->offset,
                         [](uint64_t offset, const Placed& other) { return offset < other.begin; });
    placed.insert(place, {block->offset, block->offset + size, block->first, block->last});
  }
  return extent;
}

}  // namespace tenon::planner
