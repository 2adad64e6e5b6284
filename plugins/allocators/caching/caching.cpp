// Keeps freed blocks by size, and hands them out again.
#include <bit>
#include <map>
#include <mutex>
#include <tenon/plugin/allocator.hpp>

namespace tenon {
namespace {

/// Small sizes are rounded up by at most an eighth, so that near ones share blocks. Large ones go
/// to whole pages alone, since a budget counts what rounding wastes.
uint64_t block_size(uint64_t bytes) {
  const uint64_t unit = std::clamp<uint64_t>(std::bit_floor(bytes) / 8, TN_ALIGNMENT, 4096);
  return (bytes + unit - 1) / unit * unit;
}

class Caching final : public Allocator {
 public:
  tn_address allocate(tn_device* device, uint64_t bytes, tn_stream* stream) override {
    const uint64_t size = block_size(bytes);
    const std::lock_guard lock(mutex_);
    void* memory = take(size, stream);
    if (!memory) {
      // What is cached never takes the total beyond 5/4 of the most that was in use at once.
      const uint64_t most = std::max(peak_, live_ + size);
      shrink(device, most + most / 4 - (live_ + size));
      check(tn_raw_allocate(device, size, &memory));
    }
    live_ += size;
    peak_ = std::max(peak_, live_);
    return {memory, 0};
  }

  void free(tn_device* device, tn_address address, uint64_t bytes,
            tn_stream* stream) noexcept override {
    const uint64_t size = block_size(bytes);
    const std::lock_guard lock(mutex_);
    live_ -= size;
    try {
      Block block{address.memory, {}};
      if (stream && tn_stream_native(stream)) check(tn_stream_record(stream, block.unused.out()));
      cached_[size].push_back(std::move(block));
      cached_bytes_ += size;
    } catch (const std::exception&) {
      tn_raw_free(device, address.memory, size);
    }
  }

  void purge(tn_device* device) noexcept override {
    const std::lock_guard lock(mutex_);
    shrink(device, 0);
    cached_.clear();
  }

 private:
  struct Block {
    void* memory;
    Handle<tn_event> unused;  ///< passes when a device has finished with it
  };

  void* take(uint64_t size, tn_stream* stream) {
    const auto found = cached_.find(size);
    if (found == cached_.end() || found->second.empty()) return nullptr;
    const Block& block = found->second.back();
    // A failure in the work before belongs to whoever issued that work.
    if (block.unused)
      tn_error_release(stream ? tn_stream_wait(stream, block.unused.get())
                              : tn_event_wait(block.unused.get()));
    void* memory = block.memory;
    found->second.pop_back();
    cached_bytes_ -= size;
    return memory;
  }

  /// The largest go first.
  void shrink(tn_device* device, uint64_t limit) noexcept {
    while (cached_bytes_ > limit) {
      auto& [size, blocks] = *cached_.rbegin();
      if (!blocks.empty()) {
        tn_raw_free(device, blocks.back().memory, size);
        cached_bytes_ -= size;
        blocks.pop_back();
      }
      if (blocks.empty()) cached_.erase(std::prev(cached_.end()));
    }
  }

  std::mutex mutex_;
  std::map<uint64_t, std::vector<Block>> cached_;
  uint64_t cached_bytes_ = 0;
  uint64_t live_ = 0;
  uint64_t peak_ = 0;
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN("caching", "0.1.0", registrar) {
  registrar.add<tenon::Caching>("caching", "Keeps freed blocks, and hands them out again");
}
