#pragma once

#include <string>
#include <string_view>

namespace viewtide::config {

// A UTF-8 file that a user wrote, read with any byte order mark removed and CRLF turned into LF.
class TextFile {
 public:
  // Throws UsageError if the file cannot be read, is too large, or is not UTF-8.
  explicit TextFile(std::string path);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }

  // Lines and columns count from 1, and columns count characters.
  size_t offset_of(size_t line, size_t column) const;

  // Throws UsageError: "path:line:column: message", then the line itself with a mark under the column.
  [[noreturn]] void fail_at(size_t offset, std::string_view message) const;

 private:
  std::string path_;
  std::string text_;
};

}  // namespace viewtide::config
