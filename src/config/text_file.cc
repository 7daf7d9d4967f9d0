#include "config/text_file.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "bson/print.h"

namespace viewtide::config {
namespace {

constexpr size_t kMaxFileBytes = size_t{4} << 20U;
constexpr size_t kShownAroundColumn = 80;

size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

bool may_hold_credentials(std::string_view line) {
  const std::string_view key = line.substr(0, line.find('='));
  return line.find("://") != std::string_view::npos || key.ends_with("uri") || key.ends_with("uri ");
}

}  // namespace

TextFile::TextFile(std::string path) : path_(std::move(path)) {
  std::ifstream file(path_, std::ios::binary);
  std::array<char, 16384> block{};
  while (file.good() && text_.size() <= kMaxFileBytes) {
    text_.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (text_.size() > kMaxFileBytes) {
    throw UsageError(fmt::format("{} is larger than 4 MiB; keep large data in a collection", path_));
  }
  if (!file.eof()) throw UsageError(fmt::format("cannot read {}: {}", path_, std::strerror(errno)));
  if (!bson::is_utf8(text_) || text_.find('\0') != std::string::npos) {
    throw UsageError(fmt::format("{} is not UTF-8 text; save it again with the UTF-8 encoding", path_));
  }
  if (text_.starts_with("\xEF\xBB\xBF")) text_.erase(0, 3);
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text_);
}

size_t TextFile::offset_of(size_t line, size_t column) const {
  size_t offset = 0;
  for (; line > 1 && offset < text_.size(); ++offset) line -= text_[offset] == '\n' ? 1 : 0;
  for (; column > 1 && offset < text_.size(); --column) {
    do {
      ++offset;
    } while (offset < text_.size() && continues_character(text_[offset]));
  }
  return offset;
}

void TextFile::fail_at(size_t offset, std::string_view message) const {
  const std::string_view text = text_;
  offset = std::min(offset, text.size());
  const size_t start = text.substr(0, offset).rfind('\n') + 1;
  const std::string_view line = text.substr(start, text.find('\n', offset) - start);
  const std::string place =
      fmt::format("{}:{}:{}: {}", path_, std::ranges::count(text.substr(0, start), '\n') + 1,
                  count_characters(line.substr(0, offset - start)) + 1, message);
  if (may_hold_credentials(line)) throw UsageError(place);

  size_t first = offset - std::min(offset - start, kShownAroundColumn);
  while (first < offset && continues_character(text[first])) ++first;
  std::string shown = shortened(line.substr(first - start), 2 * kShownAroundColumn);
  std::ranges::replace(shown, '\t', ' ');
  throw UsageError(fmt::format("{}\n  {}\n  {}^", place, shown,
                               std::string(count_characters(text.substr(first, offset - first)), ' ')));
}

}  // namespace viewtide::config
