// A text file of any encoding, as UTF-8.
#pragma once

#include <tenon/memory.hpp>
#include <tenon/runtime.hpp>

namespace tenon::csv {

/// In counted memory, and without a byte order mark. Failures name the file.
class TextFile {
 public:
  /// `encoding` is a name that iconv knows, or empty for the one that the bytes show.
  TextFile(RuntimeRef runtime, const std::string& path, const std::string& encoding);

  std::string_view text() const { return text_; }
  /// Whether it was not Unicode, and so was taken to be in the code page of western Europe.
  bool is_guessed() const { return is_guessed_; }

 private:
  void load(RuntimeRef runtime, const std::string& path);
  void convert(RuntimeRef runtime, const std::string& encoding);

  Buffer bytes_;
  std::string_view text_;
  bool is_guessed_ = false;
};

}  // namespace tenon::csv
