#include "container.hpp"

#include <cerrno>
#include <filesystem>

namespace tenon::tnn {

namespace fs = std::filesystem;

Container Container::of_file(const std::string& path) {
  const auto refuse = [&](const std::string& reason) {
    fail(TN_IO, "cannot read ", path, ": ", reason);
  };
  std::error_code error;
  // Opening a pipe would wait for a writer.
  if (!fs::is_regular_file(path, error))
    refuse(error ? error.message() : "it is not a regular file");
  Container container;
  container.path_ = path;
  container.file_.open(path, std::ios::binary | std::ios::ate);
  if (!container.file_) refuse(std::generic_category().message(errno));
  container.size_ = container.file_.tellg();
  return container;
}

Container Container::of_bytes(std::string_view bytes) {
  Container container;
  container.size_ = bytes.size();
  container.memory_ = bytes;
  return container;
}

void Container::read(uint64_t offset, void* to, uint64_t bytes) {
  if (bytes == 0) return;
  if (path_.empty()) {
    memory_.copy(static_cast<char*>(to), bytes, offset);
  } else if (!file_.seekg(static_cast<std::streamoff>(offset))
                  .read(static_cast<char*>(to), static_cast<std::streamsize>(bytes))) {
    fail(TN_IO, "reading it failed at byte ", offset);
  }
}

Buffer Container::keep(RuntimeRef runtime, uint64_t offset, uint64_t bytes) {
  if (!path_.empty())
    return Tensor::from_file(runtime, path_, offset, DType::uint8, {static_cast<int64_t>(bytes)})
        .buffer();
  Buffer buffer = Buffer::allocate(runtime.host(), bytes);
  read(offset, host_pointer(buffer.address()), bytes);
  return buffer;
}

}  // namespace tenon::tnn
