#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

namespace viewtide::service {

// Markup. The only way to get a string into it escapes the string, so that users' text stays text.
class Html {
 public:
  Html() = default;

  // `pattern` is ours. Arguments may be Html, text or numbers.
  template <size_t Size, typename... Arguments>
  static Html of(const char (&pattern)[Size], const Arguments&... arguments) {
    return Html(fmt::format(fmt::runtime(pattern), markup_of(arguments)...));
  }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  explicit Html(std::string markup) : markup_(std::move(markup)) {}

  static std::string markup_of(const Html& html) { return html.markup_; }
  static std::string markup_of(std::string_view text);
  static std::string markup_of(int64_t number) { return std::to_string(number); }

  std::string markup_;
};

}  // namespace viewtide::service
