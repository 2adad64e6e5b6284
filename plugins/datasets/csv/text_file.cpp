#include "text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

namespace tenon::csv {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

class Converter {
 public:
  explicit Converter(const std::string& encoding) : state_(iconv_open("UTF-8", encoding.c_str())) {
    require(reinterpret_cast<intptr_t>(state_) != -1, "the encoding ", quote(encoding),
            " is unknown; `iconv --list` names those that are known");
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { iconv_close(state_); }

  /// Hands over the UTF-8 in pieces. Returns whether all of the text is in the encoding.
  template <class Use>
  bool convert(std::string_view text, const Use& use) const {
    char* in = const_cast<char*>(text.data());
    for (size_t left = text.size(); left > 0;) {
      char piece[1 << 14];
      char* out = piece;
      size_t room = sizeof piece;
      const bool is_stuck = iconv(state_, &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG;
      use(std::string_view(piece, out));
      if (is_stuck) return false;
    }
    return true;
  }

 private:
  iconv_t state_;
};

/// Empty if it is not Unicode. A table starts with ASCII, whose zero bytes show UTF-16.
std::string unicode_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return "UTF-16";
  if (bytes.size() >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3]) return "UTF-16LE";
  if (bytes.size() >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3]) return "UTF-16BE";
  const bool is_utf8 =
      bytes.starts_with(byte_order_mark) || Converter("UTF-8").convert(bytes, [](auto) {});
  return is_utf8 ? "UTF-8" : "";
}

}  // namespace

TextFile::TextFile(RuntimeRef runtime, const std::string& path, const std::string& encoding) {
  load(runtime, path);
  in_context(path, [&] {
    const std::string known = encoding.empty() ? unicode_encoding(text_) : encoding;
    is_guessed_ = known.empty();
    const bool is_wide = known.starts_with("UTF-16") || known == "UTF-32" || !encoding.empty();
    if (const size_t zero = text_.find('\0'); !is_wide && zero != text_.npos) {
      fail(TN_INVALID, "it is not text: line ", std::ranges::count(text_.substr(0, zero), '\n') + 1,
           " holds a zero byte. A spreadsheet must be saved as CSV, and an archive unpacked");
    }
    if (known != "UTF-8" || !encoding.empty() || text_.starts_with(byte_order_mark)) {
      convert(runtime, is_guessed_ ? "WINDOWS-1252" : known);
    }
  });
  if (text_.starts_with(byte_order_mark)) text_.remove_prefix(byte_order_mark.size());
  if (text_.ends_with('\x1a')) text_.remove_suffix(1);  // how DOS ends a file
}

void TextFile::load(RuntimeRef runtime, const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) fail(TN_IO, path, " is not a regular file");
  if (error) fail(TN_IO, "cannot read ", path, ": ", error.message());
  require(size > 0, path, " is empty");
  bytes_ = Buffer::allocate(runtime.host(), size);
  char* const start = host_pointer<char>(bytes_.address());
  if (!std::ifstream(path, std::ios::binary).read(start, static_cast<std::streamsize>(size))) {
    fail(TN_IO, "cannot read ", path, ": ", std::generic_category().message(errno));
  }
  text_ = {start, size};
}

void TextFile::convert(RuntimeRef runtime, const std::string& encoding) {
  size_t size = 0;
  int64_t line = 1;
  const bool is_whole = Converter(encoding).convert(text_, [&](std::string_view piece) {
    size += piece.size();
    line += std::ranges::count(piece, '\n');
  });
  require(is_whole, "line ", line, " is not in ", encoding,
          "; save it as UTF-8, or name its encoding, as in csv:encoding=SHIFT_JIS");

  Buffer converted = Buffer::allocate(runtime.host(), size);
  char* const start = host_pointer<char>(converted.address());
  char* end = start;
  Converter(encoding).convert(
      text_, [&](std::string_view piece) { end = std::ranges::copy(piece, end).out; });
  bytes_ = std::move(converted);
  text_ = {start, size};
}

}  // namespace tenon::csv
