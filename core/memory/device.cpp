#include "memory/device.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "arguments.hpp"
#include "runtime.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

// From this size on a block has a mapping of its own, so that freeing it lowers the resident size.
constexpr uint64_t least_mapped = 128 << 10;
constexpr uint64_t huge_page = 2 << 20;

constexpr uint64_t round_up(uint64_t bytes, uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

void* allocate_on_host(uint64_t bytes) {
  if (bytes < least_mapped) return std::aligned_alloc(TN_ALIGNMENT, round_up(bytes, TN_ALIGNMENT));
  const uint64_t length = round_up(bytes, getpagesize());
  const uint64_t slack = bytes >= huge_page ? huge_page : 0;
  void* mapping =
      mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  if (!slack) return mapping;
  // Huge pages need an aligned start, so the slack is cut from both ends.
  const uint64_t lead = -reinterpret_cast<uintptr_t>(mapping) % huge_page;
  char* start = static_cast<char*>(mapping) + lead;
  if (lead) munmap(mapping, lead);
  munmap(start + length, slack - lead);
  madvise(start, length, MADV_HUGEPAGE);
  return start;
}

void free_on_host(void* memory, uint64_t bytes) {
  if (bytes < least_mapped) {
    std::free(memory);
  } else {
    munmap(memory, bytes);
  }
}

/// Runs `attempt`, and again after `purge` if memory ran out.
template <class Attempt>
void with_retry(tn_device& device, Attempt attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    if (error.code() != TN_OUT_OF_MEMORY) throw;
    device.purge();
    attempt();
  }
}

}  // namespace

tn_device::tn_device(tn_runtime* owner, std::string device_name, const tn_driver* device_driver)
    : runtime(owner),
      name(std::move(device_name)),
      is_host(!device_driver),
      driver(device_driver ? received(device_driver, "the driver") : sized<tn_driver>()) {}

tn_device::~tn_device() {
  purge();
  allocator_ = {};
}

const tn_allocator& tn_device::allocator() {
  if (!started_.load(std::memory_order_acquire)) {
    const std::lock_guard lock(starting_);
    if (!started_) {
      const RuntimeRef ref(runtime);
      allocator_ = ref.create<tn_allocator>(TN_ALLOCATOR_INTERFACE, ref.option_text("allocator"));
      if (!allocator_->allocate || !allocator_->free)
        fail(TN_INTERNAL, "the allocator lacks allocate or free");
      started_ = true;
    }
  }
  return *allocator_.get();
}

tn_address tn_device::allocate(uint64_t bytes, tn_stream* stream) {
  if (bytes >> 60) fail(TN_OUT_OF_MEMORY, "no device has ", byte_text(bytes), " of memory");
  const tn_allocator& policy = allocator();
  tn_address address{};
  with_retry(*this, [&] { check(policy.allocate(policy.state, this, bytes, stream, &address)); });
  live_ += bytes;
  return address;
}

void tn_device::free(tn_address address, uint64_t bytes, tn_stream* stream) noexcept {
  live_ -= bytes;
  allocator_->free(allocator_->state, this, address, bytes, stream);
}

void tn_device::purge() noexcept {
  if (started_ && allocator_->purge) allocator_->purge(allocator_->state, this);
}

void tn_device::reserve(uint64_t bytes) {
  const auto budget = static_cast<uint64_t>(runtime->options.get("memory_budget").as_int);
  uint64_t held = reserved_;
  do {
    if (budget && (bytes > budget || held > budget - bytes)) {
      fail(TN_OUT_OF_MEMORY, "the memory budget of ", byte_text(budget),
           " is too small: ", byte_text(held), " are in use on the ", name, ", and ",
           byte_text(bytes), " more are wanted");
    }
  } while (!reserved_.compare_exchange_weak(held, held + bytes));
  for (uint64_t peak = peak_;
       peak < held + bytes && !peak_.compare_exchange_weak(peak, held + bytes);) {
  }
}

void* tn_device::allocate_raw(uint64_t bytes) {
  reserve(bytes);
  void* memory = is_host ? allocate_on_host(bytes) : nullptr;
  tn_error* error = is_host ? nullptr : driver.allocate(driver.state, bytes, &memory);
  if (error || (is_host && !memory)) {
    reserved_ -= bytes;
    check(error);
    fail(TN_OUT_OF_MEMORY, "the system refused ", byte_text(bytes), " of memory");
  }
  return memory;
}

void tn_device::free_raw(void* memory, uint64_t bytes) noexcept {
  if (is_host) {
    free_on_host(memory, bytes);
  } else {
    driver.free(driver.state, memory, bytes);
  }
  reserved_ -= bytes;
}

void tn_device::add_mapped(uint64_t bytes) {
  with_retry(*this, [&] { reserve(bytes); });
  live_ += bytes;
}

void tn_device::remove_mapped(uint64_t bytes) noexcept {
  live_ -= bytes;
  reserved_ -= bytes;
}

tn_memory_usage tn_device::usage() const noexcept {
  const uint64_t live = live_;
  return {sizeof(tn_memory_usage), live, std::max<uint64_t>(reserved_, live) - live, peak_};
}

tn_device* tn_host_device(tn_runtime* runtime) { return &runtime->host; }

void tn_device_usage(tn_device* device, tn_memory_usage* usage) {
  const tn_memory_usage now = device->usage();
  tn_fill(usage, &now);
}

void tn_device_purge(tn_device* device) { device->purge(); }

tn_error* tn_raw_allocate(tn_device* device, uint64_t bytes, void** memory) {
  return guard(
      [&] { *given(memory, "the result") = given(device, "the device")->allocate_raw(bytes); });
}

void tn_raw_free(tn_device* device, void* memory, uint64_t bytes) {
  device->free_raw(memory, bytes);
}
