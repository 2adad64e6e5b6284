// Control over memory. c/memory.h, c/memory_manager.h and c/transfer.h have the contracts.
#pragma once

#include <chrono>
#include <tenon/tensor.hpp>

namespace tenon {

/// The memory of one device. Valid as long as its runtime.
class DeviceMemory {
 public:
  explicit DeviceMemory(tn_device* device) noexcept : device_(device) {}
  tn_device* get() const noexcept { return device_; }
  std::string name() const { return tn_device_name(device_); }

  /// `flags` are TN_MEMORY_ZEROED and TN_MEMORY_PINNED.
  tn_address allocate(uint64_t bytes, uint32_t flags = 0) const {
    tn_address address{};
    check(tn_memory_allocate(device_, bytes, flags, &address));
    return address;
  }
  void release(tn_address address) const { check(tn_memory_release(device_, address)); }
  Buffer buffer_at(tn_address address) const {
    Buffer buffer;
    check(tn_memory_buffer(device_, address, buffer.out()));
    return buffer;
  }
  /// A block that releases itself.
  Buffer allocate_buffer(uint64_t bytes, uint32_t flags = 0) const {
    const tn_address address = allocate(bytes, flags);
    Buffer buffer = buffer_at(address);
    release(address);
    return buffer;
  }

  tn_memory_usage usage() const {
    auto usage = sized<tn_memory_usage>();
    tn_device_usage(device_, &usage);
    return usage;
  }
  /// 0 if there is none.
  uint64_t budget() const { return tn_device_budget(device_); }
  uint64_t footprint(uint64_t bytes) const {
    uint64_t taken = 0;
    check(tn_device_footprint(device_, bytes, &taken));
    return taken;
  }
  void purge() const { tn_device_purge(device_); }

  tn_bandwidth bandwidth(tn_direction direction) const {
    auto bandwidth = sized<tn_bandwidth>();
    check(tn_device_bandwidth(device_, direction, &bandwidth));
    return bandwidth;
  }
  void reset_bandwidth() const { tn_device_reset_bandwidth(device_); }

  uint64_t scope_depth() const { return tn_memory_scope_depth(device_); }

 private:
  tn_device* device_;
};

class MemoryScope {
 public:
  explicit MemoryScope(DeviceMemory memory) : device_(memory.get()) {
    check(tn_memory_scope_enter(device_));
  }
  MemoryScope(const MemoryScope&) = delete;
  MemoryScope& operator=(const MemoryScope&) = delete;
  ~MemoryScope() {
    if (device_) tn_error_release(tn_memory_scope_leave(device_, nullptr));
  }

  /// Leaves now, and returns the most bytes that were live meanwhile.
  uint64_t leave() {
    require(device_ != nullptr, "the memory scope has been left already");
    uint64_t peak = 0;
    check(tn_memory_scope_leave(std::exchange(device_, nullptr), &peak));
    return peak;
  }

 private:
  tn_device* device_;
};

class MemoryManager {
 public:
  using Milliseconds = std::chrono::milliseconds;

  explicit MemoryManager(RuntimeRef runtime) noexcept : runtime_(runtime.get()) {}

  DeviceMemory host() const { return DeviceMemory(tn_host_device(runtime_)); }
  /// The host first.
  std::vector<DeviceMemory> devices() const {
    std::vector<DeviceMemory> found;
    while (true) {
      tn_device* device = nullptr;
      check(tn_device_at(runtime_, found.size(), &device));
      if (!device) return found;
      found.emplace_back(device);
    }
  }
  void purge() const {
    for (const DeviceMemory& device : devices()) device.purge();
  }

  void gc() const { tn_gc_run(runtime_); }
  bool gc_occasionally() const { return tn_gc_occasionally(runtime_) != 0; }
  tn_gc_settings gc_settings() const {
    auto settings = sized<tn_gc_settings>();
    tn_gc_get(runtime_, &settings);
    return settings;
  }
  tn_gc_statistics gc_statistics() const {
    auto statistics = sized<tn_gc_statistics>();
    tn_gc_describe(runtime_, &statistics);
    return statistics;
  }
  void set_gc_frequency(uint64_t calls) const { change(&tn_gc_settings::frequency, calls); }
  void set_gc_window(Milliseconds window) const {
    require(window.count() >= 0, "the window must not be negative");
    change(&tn_gc_settings::window_ms, window.count());
  }
  void set_periodic_gc(bool on) const { change(&tn_gc_settings::periodic, on); }
  void set_averaging(bool on) const { change(&tn_gc_settings::averaging, on); }

  void release_context() const { check(tn_context_release(runtime_)); }

 private:
  template <class Field>
  void change(Field tn_gc_settings::*field, uint64_t value) const {
    tn_gc_settings settings = gc_settings();
    settings.*field = static_cast<Field>(value);
    check(tn_gc_set(runtime_, &settings));
  }

  tn_runtime* runtime_;
};

inline void copy_bytes(const Buffer& to, uint64_t to_offset, const Buffer& from,
                       uint64_t from_offset, uint64_t bytes) {
  check(tn_buffer_copy(to.get(), to_offset, from.get(), from_offset, bytes));
}
inline void copy_into(const Tensor& to, const Tensor& from) {
  check(tn_tensor_copy(to.get(), from.get()));
}
inline void set_to_zero(const Tensor& tensor) { check(tn_tensor_zero(tensor.get())); }
inline void collect(const Tensors& tensors) {
  check(tn_tensors_collect(handles(tensors), tensors.size()));
}

}  // namespace tenon
