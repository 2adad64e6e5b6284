// One device's memory: the count, the budget, and the allocator beneath them. Safe from any thread.
#pragma once

#include <atomic>
#include <mutex>
#include <tenon/handle.hpp>

struct tn_device {
  /// No driver means the host.
  tn_device(tn_runtime* owner, std::string device_name, const tn_driver* device_driver);
  ~tn_device();

  tn_runtime* const runtime;
  const std::string name;
  const bool is_host;
  const tn_driver driver;

  // For buffers, through the allocator.
  tn_address allocate(uint64_t bytes, tn_stream* stream);
  void free(tn_address address, uint64_t bytes, tn_stream* stream) noexcept;
  void purge() noexcept;

  // For the allocator.
  void* allocate_raw(uint64_t bytes);
  void free_raw(void* memory, uint64_t bytes) noexcept;

  // For memory that comes from elsewhere, but counts.
  void add_mapped(uint64_t bytes);
  void remove_mapped(uint64_t bytes) noexcept;

  tn_memory_usage usage() const noexcept;

 private:
  const tn_allocator& allocator();
  void reserve(uint64_t bytes);

  std::mutex starting_;
  std::atomic<bool> started_ = false;
  tenon::Instance<tn_allocator> allocator_;
  std::atomic<uint64_t> live_ = 0;
  std::atomic<uint64_t> reserved_ = 0;  ///< live or cached
  std::atomic<uint64_t> peak_ = 0;
};
