// A block of memory, and how it is given back.
#pragma once

#include <list>
#include <optional>
#include <tenon/memory.hpp>

#include "counted.hpp"
#include "memory/device.hpp"
#include "memory/input_file.hpp"
#include "runtime_hold.hpp"

namespace tenon::core {

class Arena;

/// A buffer's place in a workspace.
struct Tenant {
  tn_buffer* buffer;
  uint64_t position;  ///< how far the arena had been filled, all laps of a ring together
};

}  // namespace tenon::core

struct tn_buffer : tenon::core::Counted<tn_buffer> {
  enum class Source : uint8_t { none, allocated, arena, mapped, borrowed };
  /// Why it has no memory any more.
  enum class Loss : uint8_t { none, collected, scope_closed, ring_came_round, workspace_freed };

  /// With no memory yet.
  tn_buffer(tn_device* owner, uint64_t bytes)
      : hold(std::in_place, owner->runtime), device(owner->home), pool(owner), size(bytes) {}
  /// With memory from the allocator.
  tn_buffer(tn_device* owner, uint64_t bytes, tn_stream* used_on);
  ~tn_buffer();

  bool is_writable() const { return source != Source::mapped && source != Source::borrowed; }
  bool holds(uint64_t offset, uint64_t bytes) const {
    return offset <= size && bytes <= size - offset;
  }
  bool is_lost() const { return loss.load(std::memory_order_acquire) != Loss::none; }
  void check_memory() const {
    if (is_lost()) explain_loss();
  }
  /// Fails if the memory is lost.
  tn_address at(uint64_t offset) const {
    check_memory();
    return {address.memory, address.offset + offset};
  }

  /// Takes memory, at least a byte, from the allocator.
  void allocate(tn_stream* used_on);
  /// Gives the memory back, which no queued op may still use. Its arena does this if it has one.
  void lose(Loss reason) noexcept;

  /// Empty while the device holds the runtime for this buffer's sake.
  std::optional<tenon::core::RuntimeHold> hold;
  tn_device* const device;
  tn_device* const pool;  ///< `device`, or pinned memory
  const uint64_t size;
  Source source = Source::none;
  std::atomic<Loss> loss = Loss::none;
  std::atomic<uint32_t> keepers = 0;  ///< variables and graphs whose value lies here
  tn_address address{};
  tenon::Stream stream;
  void (*release_borrowed)(void* context) = nullptr;
  void* context = nullptr;
  std::shared_ptr<tenon::core::Arena> arena;
  std::list<tenon::core::Tenant>::iterator tenancy;

 private:
  [[noreturn]] void explain_loss() const;
  void give_back() noexcept;
};

namespace tenon::core {

/// Read-only, and counted. The range lies within the file, and is not empty.
Buffer map_file(tn_runtime* runtime, const InputFile& file, uint64_t offset, uint64_t bytes);

}  // namespace tenon::core
