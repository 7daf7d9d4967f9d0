#include "bson/shell/scanner.h"

#include <fmt/core.h>
#include <tao/pegtl.hpp>
#include <tao/pegtl/contrib/unescape.hpp>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/shell/constructors.h"

namespace viewtide::bson {
namespace {

namespace peg = tao::pegtl;

// The second half arrives with text copied from web pages and chat.
struct Space : peg::sor<peg::space, peg::utf8::one<0xA0, 0x200B, 0x2028, 0x2029, 0x202F, 0x3000, 0xFEFF>,
                        peg::utf8::range<0x2000, 0x200A>> {};
struct LineEnd : peg::until<peg::sor<peg::one<'\n', '\r'>, peg::eof>> {};
struct Comment : peg::sor<peg::seq<peg::two<'/'>, LineEnd>,
                          peg::seq<peg::string<'/', '*'>, peg::until<peg::string<'*', '/'>>>> {};
struct HashComment : peg::seq<peg::one<'#'>, LineEnd> {};
struct JavaScriptGap : peg::star<peg::sor<Space, Comment>> {};
struct PythonGap : peg::star<peg::sor<Space, peg::seq<peg::one<'\\'>, peg::eol>>> {};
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
template <char Quote>
struct Tripled : peg::seq<peg::three<Quote>, peg::until<peg::three<Quote>, peg::sor<Escape, peg::any>>> {};
struct LongString : peg::sor<Tripled<'"'>, Tripled<'\''>> {};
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
bool take_escape(std::string_view& text, Language language, std::string& out) {
  constexpr std::string_view kLetters = "ntrbfv0";
  constexpr std::string_view kMeanings{"\n\t\r\b\f\v\0", kLetters.size()};
  const char letter = text[0];
  text.remove_prefix(1);
  if (letter == 'u' || letter == 'x') {
    const auto code = letter == 'u' ? take_code_point(text) : take_hex(text, 2);
    return code && peg::unescape::utf8_append_utf32(out, *code);
  }
  const size_t known = kLetters.find(letter);
  // JavaScript reads '\d' as 'd', and Python keeps the backslash.
  if (language == Language::python && known == std::string_view::npos &&
      std::string_view("\n\\'\"").find(letter) == std::string_view::npos) {
    if (letter == 'a' || letter == 'N' || letter == 'U' || (letter >= '1' && letter <= '7')) return false;
    out += '\\';
  }
  if (letter != '\n') out += known == std::string_view::npos ? letter : kMeanings[known];
  return true;
}

std::string without_carriage_returns(std::string_view text) {
  std::string clean(text);
  std::erase(clean, '\r');
  return clean;
}

std::string unescaped(size_t offset, std::string_view written, Language language) {
  const std::string source = without_carriage_returns(written);
  std::string text;
  for (std::string_view body = source; !body.empty();) {
    const char letter = body[0];
    body.remove_prefix(1);
    if (letter != '\\') {
      text += letter;
    } else if (body.empty() || !take_escape(body, language, text)) {
      throw SyntaxError(offset, "this string has a broken \\u or \\x escape, or one that is not supported");
    }
  }
  return text;
}

[[noreturn]] void fail_at_open_string(size_t offset, char quote) {
  throw SyntaxError(offset, fmt::format("this string is never closed; end it with {}", quote));
}

// Where only brackets matter, anything that may hide one is passed over whole. Returns 0 where such a thing
// is never closed.
size_t opaque_size(std::string_view text, std::string_view before) {
  if (text.starts_with("//") || text.starts_with("/*")) return matched<Comment>(text);
  if (text[0] == '/' && (before.ends_with("return") ||
                         std::string_view("(,=:[!&|?{;").find(before.back()) != std::string_view::npos)) {
    return matched<Regex>(text);
  }
  return text[0] == '"' || text[0] == '\'' || text[0] == '`' ? matched<String>(text) : 1;
}

}  // namespace

void refuse_code(size_t offset, std::string_view what) {
  throw SyntaxError(
      offset, fmt::format("{}. Viewtide reads only constants and functions that return a value. Have the "
                          "application print the finished array, and paste that: "
                          "console.log(BSON.EJSON.stringify(pipeline)) in Node.js, or "
                          "print(bson.json_util.dumps(pipeline)) in Python",
                          what));
}

ShellScanner::ShellScanner(std::string_view text, Language language) : text_(text), language_(language) {
  take(0);
}

std::string_view ShellScanner::take(size_t size) {
  const std::string_view token = rest().substr(0, size);
  last_end_ = offset_ += size;
  while (true) {
    offset_ += language_ == Language::python ? matched<PythonGap>(rest()) : matched<JavaScriptGap>(rest());
    if (!at("#")) break;
    has_seen_hash_comment_ = true;
    offset_ += matched<HashComment>(rest());
  }
  if (at("/*")) throw SyntaxError(offset_, "this comment is never closed; end it with */");
  if (at("//")) throw SyntaxError(offset_, "in Python, // divides; write the quotient, or # for a comment");
  return token;
}

bool ShellScanner::at_word(std::string_view word) const {
  return at(word) && matched<Name>(rest()) == word.size();
}

std::optional<size_t> ShellScanner::indentation() const {
  const std::string_view gap = text_.substr(last_end_, offset_ - last_end_);
  const size_t newline = gap.rfind('\n');
  if (newline != std::string_view::npos) return gap.size() - newline - 1;
  return last_end_ == 0 ? std::optional(gap.size()) : std::nullopt;
}

std::string ShellScanner::text_since(size_t offset) const {
  return without_carriage_returns(text_.substr(offset, last_end_ - offset));
}

bool ShellScanner::accept(std::string_view symbol) { return at(symbol) && !take(symbol.size()).empty(); }

bool ShellScanner::accept_word(std::string_view word) { return at_word(word) && accept(word); }

std::optional<std::string_view> ShellScanner::accept_name() {
  const size_t size = matched<Name>(rest());
  return size == 0 ? std::nullopt : std::optional(take(size));
}

std::optional<std::string> ShellScanner::accept_string() {
  const size_t start = offset_;
  const bool raw = at("r\"") || at("r'");
  const std::string_view quoted = rest().substr(raw ? 1 : 0);
  if (!quoted.starts_with('"') && !quoted.starts_with('\'')) return std::nullopt;
  const size_t quotes = quoted.starts_with(std::string(3, quoted[0])) ? 3 : 1;
  const size_t size = quotes == 3 ? matched<LongString>(quoted) : matched<String>(quoted);
  if (size == 0) fail_at_open_string(start, quoted[0]);
  take(size + (raw ? 1 : 0));
  const std::string_view body = quoted.substr(quotes, size - 2 * quotes);
  return raw ? without_carriage_returns(body) : unescaped(start, body, language_);
}

std::optional<ShellScanner::Piece> ShellScanner::accept_first_piece() {
  if (at("f\"") || at("f'")) return next_piece(text_[++offset_]);
  return at("`") ? std::optional(next_piece('`')) : std::nullopt;
}

ShellScanner::Piece ShellScanner::next_piece(char quote) {
  const std::string_view opening = quote == '`' ? "${" : "{";
  std::string written;
  for (std::string_view text = rest().substr(1); !text.empty();) {
    const bool doubled = quote != '`' && (text.starts_with("{{") || text.starts_with("}}"));
    if (const bool last = text[0] == quote; last || (!doubled && text.starts_with(opening))) {
      Piece piece{unescaped(offset_, written, language_), quote, last};
      take(rest().size() - text.size() + (last ? 1 : opening.size()));
      return piece;
    }
    const std::string_view part = text.substr(0, text[0] == '\\' ? 2 : 1);
    written += part;
    text.remove_prefix(doubled ? 2 : part.size());
  }
  fail_at_open_string(offset_, quote);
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

bool ShellScanner::skip_brackets() {
  if (!at("(") && !at("[") && !at("{")) return false;
  int depth = 0;
  std::string_view before = "(";
  for (std::string_view text = rest(); !text.empty();) {
    const char letter = text[0];
    if (letter == '(' || letter == '[' || letter == '{') ++depth;
    if ((letter == ')' || letter == ']' || letter == '}') && --depth == 0) {
      take(rest().size() - text.size() + 1);
      return true;
    }
    const size_t size = opaque_size(text, before);
    if (size == 0) break;
    text.remove_prefix(size);
    if (letter > ' ') before = text_.substr(0, text_.size() - text.size());
  }
  return false;
}

void ShellScanner::fail_expecting(std::string_view wanted) const {
  if (matched<CurlyQuote>(rest()) > 0) {
    throw SyntaxError(offset_, "this is a curly quote, as word processors type them; use ' or \"");
  }
  for (const std::string_view code : {"?", "&&", "||", "<", ">", "==", "!", "+=", "-=", "++"}) {
    if (at(code)) refuse_code(offset_, fmt::format("`{}` cannot be evaluated", code));
  }
  for (const std::string_view code : {"if", "for", "in", "and", "or"}) {
    if (at_word(code)) refuse_code(offset_, fmt::format("`{}` cannot be evaluated", code));
  }
  const size_t size =
      std::max({matched<Name>(rest()), matched<String>(rest()), matched<peg::utf8::any>(rest())});
  throw SyntaxError(offset_,
                    fmt::format("expected {}, found {}", wanted,
                                at_end() ? "the end of the text"
                                         : fmt::format("`{}`", shortened(rest().substr(0, size), 40))));
}

}  // namespace viewtide::bson
