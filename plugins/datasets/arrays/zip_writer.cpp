// The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
#include "zip_writer.hpp"

#include <zlib.h>

#include <algorithm>
#include <tenon/error.hpp>

namespace tenon::arrays {
namespace {

constexpr uint16_t zip64_version = 45;
constexpr uint16_t zip64_extra = 1;
constexpr uint16_t utf8_names = 1 << 11;
constexpr uint16_t first_day_of_1980 = 1 << 5 | 1;  // a fixed date: equal tensors give equal files
constexpr uint32_t see_zip64 = UINT32_MAX;

template <size_t Bytes>
std::string field(uint64_t value) {
  std::string bytes;
  for (size_t index = 0; index < Bytes; ++index) bytes += static_cast<char>(value >> 8 * index);
  return bytes;
}
constexpr auto u16 = field<2>;
constexpr auto u32 = field<4>;
constexpr auto u64 = field<8>;

}  // namespace

void ZipWriter::add(const std::string& name, std::initializer_list<std::string_view> parts) {
  require(name.size() <= UINT16_MAX, "a name of ", name.size(), " bytes is too long for an npz");
  uint64_t size = 0;
  uLong crc = 0;
  for (const std::string_view part : parts) {
    if (!part.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
    size += part.size();
  }
  const std::string method_and_time = u16(0) + u16(0);
  const std::string shared =
      cat(u16(zip64_version), u16(utf8_names), method_and_time, u16(first_day_of_1980), u32(crc),
          u32(see_zip64), u32(see_zip64), u16(name.size()));
  const std::string sizes = u64(size) + u64(size);

  const std::string local_extra = cat(u16(zip64_extra), u16(16), sizes);
  const std::string central_extra = cat(u16(zip64_extra), u16(24), sizes, u64(file_.size()));
  const std::string comment_disk_and_attributes(10, '\0');
  directory_ += cat("PK\1\2", u16(zip64_version), shared, u16(central_extra.size()),
                    comment_disk_and_attributes, u32(see_zip64), name, central_extra);
  ++count_;

  const std::string local = cat("PK\3\4", shared, u16(local_extra.size()), name, local_extra);
  file_.write(local.data(), local.size());
  for (const std::string_view part : parts) file_.write(part.data(), part.size());
}

void ZipWriter::finish() {
  const uint64_t start = file_.size();
  const uint64_t size = directory_.size();
  // NumPy knows an empty archive by its starting with the plain end record.
  if (count_ > 0) {
    directory_ += cat("PK\6\6", u64(44), u16(zip64_version), u16(zip64_version), u32(0), u32(0),
                      u64(count_), u64(count_), u64(size), u64(start));
    directory_ += cat("PK\6\7", u32(0), u64(start + size), u32(1));
  }
  const std::string count = u16(std::min<uint64_t>(count_, UINT16_MAX));
  directory_ +=
      cat("PK\5\6", u16(0), u16(0), count, count, u32(std::min<uint64_t>(size, see_zip64)),
          u32(std::min<uint64_t>(start, see_zip64)), u16(0));
  file_.write(directory_.data(), directory_.size());
}

}  // namespace tenon::arrays
