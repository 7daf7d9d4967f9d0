#include "bson/shell_scanner.h"

#include <fmt/core.h>
#include <tao/pegtl.hpp>
#include <tao/pegtl/contrib/unescape.hpp>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/shell_constructors.h"

namespace viewtide::bson {
namespace {

namespace peg = tao::pegtl;

// The second half arrives with text copied from web pages and chat.
struct Space : peg::sor<peg::space, peg::utf8::one<0xA0, 0x200B, 0x2028, 0x2029, 0x202F, 0x3000, 0xFEFF>,
                        peg::utf8::range<0x2000, 0x200A>> {};
struct Comment : peg::sor<peg::seq<peg::two<'/'>, peg::until<peg::sor<peg::one<'\n', '\r'>, peg::eof>>>,
                          peg::seq<peg::string<'/', '*'>, peg::until<peg::string<'*', '/'>>>> {};
struct Gap : peg::star<peg::sor<Space, Comment>> {};

struct CurlyQuote : peg::utf8::range<0x2018, 0x201F> {};
struct Letter
    : peg::sor<peg::identifier_first, peg::one<'$'>,
               peg::seq<peg::not_at<peg::sor<Space, CurlyQuote>>, peg::utf8::range<0xAA, 0x10FFFF>>> {};
struct Name : peg::seq<Letter, peg::star<peg::sor<Letter, peg::digit>>> {};

struct Digits : peg::list<peg::plus<peg::digit>, peg::one<'_'>> {};
struct Exponent : peg::seq<peg::one<'e', 'E'>, peg::opt<peg::one<'+', '-'>>, Digits> {};
struct Hexadecimal : peg::seq<peg::istring<'0', 'x'>, peg::plus<peg::xdigit>> {};
struct Number
    : peg::sor<Hexadecimal, peg::seq<peg::sor<peg::seq<Digits, peg::opt<peg::one<'.'>, peg::opt<Digits>>>,
                                              peg::seq<peg::one<'.'>, Digits>>,
                                     peg::opt<Exponent>>> {};

struct Escape : peg::seq<peg::one<'\\'>, peg::sor<peg::eol, peg::any>> {};
template <char Close>
struct UpTo : peg::until<peg::one<Close>, peg::sor<Escape, peg::not_one<'\n'>>> {};
struct String : peg::sor<peg::seq<peg::one<'"'>, UpTo<'"'>>, peg::seq<peg::one<'\''>, UpTo<'\''>>,
                         peg::seq<peg::one<'`'>, peg::until<peg::one<'`'>, peg::sor<Escape, peg::any>>>> {};
struct RegexPart : peg::sor<Escape, peg::seq<peg::one<'['>, UpTo<']'>>, peg::not_one<'\n', '['>> {};
struct Regex : peg::seq<peg::one<'/'>, peg::until<peg::one<'/'>, RegexPart>, peg::star<peg::alpha>> {};

// How many bytes at the start of `text` match the rule.
template <typename Rule>
size_t matched(std::string_view text) {
  peg::memory_input<peg::tracking_mode::lazy> input(text.data(), text.size(), "");
  return peg::parse<Rule>(input) ? input.current() - text.data() : 0;
}

std::optional<uint32_t> take_hex(std::string_view& text, size_t digits) {
  uint32_t code = 0;
  if (text.size() < digits || digits == 0 || digits > 6) return std::nullopt;
  if (std::from_chars(text.data(), text.data() + digits, code, 16).ptr != text.data() + digits) {
    return std::nullopt;
  }
  text.remove_prefix(digits);
  return code;
}

// Reads what follows "\u": "{1F600}", "00e9", or both halves of a surrogate pair.
std::optional<uint32_t> take_code_point(std::string_view& text) {
  if (text.starts_with('{')) {
    text.remove_prefix(1);
    const auto code = take_hex(text, text.find('}'));
    if (code) text.remove_prefix(1);
    return code;
  }
  const auto high = take_hex(text, 4);
  if (!high || *high < 0xD800 || *high > 0xDBFF || !text.starts_with("\\u")) return high;
  text.remove_prefix(2);
  const auto low = take_hex(text, 4);
  if (!low || *low < 0xDC00 || *low > 0xDFFF) return std::nullopt;
  return 0x10000 + ((*high - 0xD800) << 10U) + (*low - 0xDC00);
}

// Decodes the escape whose backslash was just taken.
bool take_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view kLetters = "ntrbfv0";
  constexpr std::string_view kMeanings{"\n\t\r\b\f\v\0", kLetters.size()};
  const char letter = text[0];
  text.remove_prefix(1);
  if (letter == 'u' || letter == 'x') {
    const auto code = letter == 'u' ? take_code_point(text) : take_hex(text, 2);
    return code && peg::unescape::utf8_append_utf32(out, *code);
  }
  const size_t known = kLetters.find(letter);
  if (letter != '\n') out += known == std::string_view::npos ? letter : kMeanings[known];
  return true;
}

std::string without_carriage_returns(std::string_view text) {
  std::string clean(text);
  std::erase(clean, '\r');
  return clean;
}

// Inside a function only braces matter, so anything that may hide one is passed over whole. Returns 0 where
// such a thing is never closed.
size_t opaque_size(std::string_view text, std::string_view before) {
  if (text.starts_with("//") || text.starts_with("/*")) return matched<Comment>(text);
  if (text[0] == '/' && (before.ends_with("return") ||
                         std::string_view("(,=:[!&|?{;").find(before.back()) != std::string_view::npos)) {
    return matched<Regex>(text);
  }
  return text[0] == '"' || text[0] == '\'' || text[0] == '`' ? matched<String>(text) : 1;
}

}  // namespace

ShellScanner::ShellScanner(std::string_view text) : text_(text) { take(0); }

std::string_view ShellScanner::take(size_t size) {
  const std::string_view token = rest().substr(0, size);
  offset_ += size;
  offset_ += matched<Gap>(rest());
  if (at("/*")) throw SyntaxError(offset_, "this comment is never closed; end it with */");
  return token;
}

bool ShellScanner::accept(std::string_view symbol) { return at(symbol) && !take(symbol.size()).empty(); }

bool ShellScanner::accept_word(std::string_view word) {
  return at(word) && matched<Name>(rest()) == word.size() && accept(word);
}

std::optional<std::string_view> ShellScanner::accept_name() {
  const size_t size = matched<Name>(rest());
  return size == 0 ? std::nullopt : std::optional(take(size));
}

std::optional<std::string> ShellScanner::accept_string() {
  if (!at("\"") && !at("'") && !at("`")) return std::nullopt;
  const size_t start = offset_;
  const size_t size = matched<String>(rest());
  if (size == 0) {
    throw SyntaxError(start, fmt::format("this string is never closed; end it with {}", rest()[0]));
  }
  const bool is_template = at("`");
  const std::string source = without_carriage_returns(take(size).substr(1, size - 2));
  std::string text;
  for (std::string_view body = source; !body.empty();) {
    if (is_template && body.starts_with("${")) {
      throw SyntaxError(start, "${...} in a template string is not evaluated; write the value itself");
    }
    const char letter = body[0];
    body.remove_prefix(1);
    if (letter != '\\') {
      text += letter;
    } else if (body.empty() || !take_escape(body, text)) {
      throw SyntaxError(start, "this string has a broken \\u or \\x escape");
    }
  }
  return text;
}

std::optional<Owned> ShellScanner::accept_number() {
  const size_t start = offset_;
  const size_t size = matched<Number>(rest());
  if (size == 0) return std::nullopt;
  const bool hexadecimal = matched<Hexadecimal>(rest()) > 0;
  std::string digits(take(size).substr(hexadecimal ? 2 : 0));
  std::erase(digits, '_');
  const char* end = digits.data() + digits.size();
  if (!hexadecimal && digits[0] == '0' && matched<peg::rep<2, peg::digit>>(digits) > 0) {
    throw SyntaxError(start, "JavaScript reads a leading zero as octal; remove it");
  }
  int64_t integer = 0;
  const auto whole = std::from_chars(digits.data(), end, integer, hexadecimal ? 16 : 10);
  if (whole.ec == std::errc{} && whole.ptr == end) return narrowest_integer(integer);
  double real = 0;
  if (hexadecimal || std::from_chars(digits.data(), end, real).ec != std::errc{}) {
    throw SyntaxError(start, "this number is out of range; write it as NumberDecimal('...')");
  }
  return real;
}

std::optional<Owned> ShellScanner::accept_regex() {
  if (!at("/")) return std::nullopt;
  const size_t start = offset_;
  const size_t size = matched<Regex>(rest());
  if (size == 0) throw SyntaxError(start, "this regular expression is never closed; end it with /");
  const std::string_view token = take(size);
  const size_t close = token.rfind('/');
  return construct(start, "RegExp", {token.substr(1, close - 1), token.substr(close + 1)});
}

std::optional<Owned> ShellScanner::accept_function() {
  const size_t start = offset_;
  if (!accept_word("function")) return std::nullopt;
  int depth = 0;
  std::string_view before = "function";
  while (!at_end()) {
    const char letter = rest()[0];
    if (letter == '{') ++depth;
    if (letter == '}' && --depth == 0) {
      const std::string code = without_carriage_returns(text_.substr(start, offset_ + 1 - start));
      take(1);
      return construct(start, "Code", {code});
    }
    const size_t size = opaque_size(rest(), before);
    if (size == 0) break;
    offset_ += size;
    if (letter > ' ') before = text_.substr(0, offset_);
  }
  throw SyntaxError(start, "this function is never closed; end it with }, or give it as a string");
}

void ShellScanner::fail_expecting(std::string_view wanted) const {
  if (matched<CurlyQuote>(rest()) > 0) {
    throw SyntaxError(offset_, "this is a curly quote, as word processors type them; use ' or \"");
  }
  const size_t size =
      std::max({matched<Name>(rest()), matched<String>(rest()), matched<peg::utf8::any>(rest())});
  throw SyntaxError(offset_,
                    fmt::format("expected {}, found {}", wanted,
                                at_end() ? "the end of the text"
                                         : fmt::format("`{}`", shortened(rest().substr(0, size), 40))));
}

}  // namespace viewtide::bson
