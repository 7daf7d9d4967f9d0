#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "bson/value.h"

namespace viewtide::bson {

// Text that is not a value or a pipeline. The offset counts bytes from the start of the text.
class SyntaxError : public UsageError {
 public:
  SyntaxError(size_t offset, const std::string& message) : UsageError(message), offset_(offset) {}
  size_t offset() const { return offset_; }

 private:
  size_t offset_;
};

// For what only the application can work out. The message ends with how to get the pipeline from there.
[[noreturn]] void refuse_code(size_t offset, std::string_view what);

enum class Language { javascript, python };

// Cuts text into tokens. It always rests on a token: spacing and comments are passed over.
// Each `accept` takes the next token if it is of that kind, and throws SyntaxError if it is but is broken.
class ShellScanner {
 public:
  ShellScanner(std::string_view text, Language language);

  size_t offset() const { return offset_; }
  bool at_end() const { return offset_ == text_.size(); }
  bool at(std::string_view symbol) const { return rest().starts_with(symbol); }

  bool at_word(std::string_view word) const;
  // Whether nothing stands between this token and the last.
  bool is_adjacent() const { return last_end_ == offset_; }
  // Nothing unless this token is the first of its line.
  std::optional<size_t> indentation() const;
  // From an earlier offset to the end of the last token.
  std::string text_since(size_t offset) const;
  bool has_seen_hash_comment() const { return has_seen_hash_comment_; }

  bool accept(std::string_view symbol);
  bool accept_word(std::string_view word);
  std::optional<std::string_view> accept_name();
  std::optional<std::string> accept_string();
  std::optional<Owned> accept_number();
  std::optional<Owned> accept_regex();
  // Passes over a bracket, what it holds, and its partner. False, and takes nothing, if there is none.
  bool skip_brackets();

  // A template string, or Python's f-string, comes in pieces with an expression between each two.
  struct Piece {
    std::string text;
    char quote = '`';
    bool last = true;
  };
  std::optional<Piece> accept_first_piece();
  // At the brace that ends an expression.
  Piece next_piece(char quote);

  // Throws "expected `wanted`", naming what stands here instead.
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  std::string_view rest() const { return text_.substr(offset_); }
  std::string_view take(size_t size);

  std::string_view text_;
  Language language_;
  size_t offset_ = 0;
  size_t last_end_ = 0;
  bool has_seen_hash_comment_ = false;
};

}  // namespace viewtide::bson
