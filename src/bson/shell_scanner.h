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

// Cuts JavaScript text into tokens. It always rests on a token: spacing and comments are passed over.
// Each `accept` takes the next token if it is of that kind, and throws SyntaxError if it is but is broken.
class ShellScanner {
 public:
  explicit ShellScanner(std::string_view text);

  size_t offset() const { return offset_; }
  bool at_end() const { return offset_ == text_.size(); }
  bool at(std::string_view symbol) const { return rest().starts_with(symbol); }

  bool accept(std::string_view symbol);
  bool accept_word(std::string_view word);
  std::optional<std::string_view> accept_name();
  std::optional<std::string> accept_string();
  std::optional<Owned> accept_number();
  std::optional<Owned> accept_regex();
  // A whole `function (...) {...}`, as BSON code.
  std::optional<Owned> accept_function();

  // Throws "expected `wanted`", naming what stands here instead.
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  std::string_view rest() const { return text_.substr(offset_); }
  std::string_view take(size_t size);

  std::string_view text_;
  size_t offset_ = 0;
};

}  // namespace viewtide::bson
