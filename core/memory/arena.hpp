// The memory of a workspace, and the policies that size it. Safe from any thread.
//
// Nothing waits or allocates under the lock: a refused allocation purges arenas, and the ops that
// are waited for allocate from them.
#pragma once

#include "memory/buffer.hpp"

namespace tenon::core {

class Arena : public std::enable_shared_from_this<Arena> {
 public:
  /// Checks the configuration, and allocates the initial size.
  Arena(tn_runtime* runtime, const tn_workspace_config& config);
  ~Arena();

  const std::string& name() const { return name_; }
  tn_device* device() const { return config_.device; }
  tn_workspace_info describe() const;

  void open();
  /// Ends the cycle. No queued op may be left.
  void close() noexcept;

  Buffer allocate(uint64_t bytes, tn_stream* stream);
  void take_back(tn_buffer& buffer, tn_buffer::Loss reason) noexcept;

  // Each gives the memory of a closed arena back. It keeps its size, and allocates when next
  // opened.
  void release_if_empty() noexcept;
  /// If it is empty, and has not been opened since the last call.
  void release_if_idle() noexcept;
  /// With whatever lies in it; if `thread` is not 0, only if that one opened it last.
  void release(uint64_t thread = 0) noexcept;

 private:
  bool is_ring() const { return config_.reset == TN_RESET_AS_RING; }
  bool is_learning() const;
  uint64_t within_limits(uint64_t bytes) const;
  tn_address allocate_memory(uint64_t bytes) const;
  void resize();
  bool place(tn_buffer& buffer, std::unique_lock<std::mutex>& lock);
  void wait_for_streams(std::unique_lock<std::mutex>& lock) noexcept;

  // With the lock held.
  void admit(tn_buffer& buffer, uint64_t position);
  void evict(tn_buffer& buffer, tn_buffer::Loss reason) noexcept;
  void evict_all(tn_buffer::Loss reason) noexcept;
  void free_memory() noexcept;
  void learn();

  const std::string name_;
  const std::string folder_;
  tn_workspace_config config_;

  mutable std::mutex mutex_;
  bool is_open_ = false;
  bool was_opened_ = true;  ///< since the last collection
  uint64_t last_thread_ = 0;
  uint64_t cycles_ = 0;
  uint64_t size_ = 0;      ///< what the policies ask for
  uint64_t capacity_ = 0;  ///< what `memory_` has
  tn_address memory_{};
  uint64_t head_ = 0;     ///< the next position; a ring's only grows
  uint64_t settled_ = 0;  ///< no stream is using what lies before this position
  uint64_t used_ = 0;
  uint64_t spilled_ = 0;
  uint64_t most_wanted_ = 0;   ///< by any one cycle
  std::list<Tenant> tenants_;  ///< oldest first
  std::vector<Stream> streams_;
};

}  // namespace tenon::core
