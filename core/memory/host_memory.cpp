#include "memory/host_memory.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <tenon/c/memory.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <tenon/error.hpp>

namespace tenon::core {
namespace {

// From this size on a block has a mapping of its own, so that freeing it lowers the resident size.
constexpr uint64_t least_own_mapping = 128 << 10;
constexpr uint64_t huge_page = 2 << 20;

}  // namespace

void* allocate_on_host(uint64_t bytes) noexcept {
  if (bytes < least_own_mapping)
    return std::aligned_alloc(TN_ALIGNMENT, round_up(bytes, TN_ALIGNMENT));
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

void free_on_host(void* memory, uint64_t bytes) noexcept {
  if (bytes < least_own_mapping) {
    std::free(memory);
  } else {
    munmap(memory, bytes);
  }
}

void trim_host_heap() noexcept {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void* map_temporary_file(const std::string& folder, uint64_t bytes) {
  std::string path = folder + "/tenon-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  int failure = errno;
  void* mapping = MAP_FAILED;
  if (file >= 0) {
    unlink(path.c_str());
    // With a sparse file, a full disk would be a signal in the middle of a kernel.
    failure = posix_fallocate(file, 0, static_cast<off_t>(bytes));
    if (!failure) {
      mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
      failure = errno;
    }
    close(file);
  }
  if (mapping == MAP_FAILED) {
    fail(TN_IO, "cannot map a file of ", byte_text(bytes), " in ", folder, ": ",
         std::generic_category().message(failure));
  }
  return mapping;
}

}  // namespace tenon::core
