#include "bson/print.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <bson/bson.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/decimal.h"

namespace viewtide::bson {
namespace {

enum class Dialect { shell, json };

std::string quoted(std::string_view text, Dialect dialect) {
  const char quote = dialect == Dialect::shell ? '\'' : '"';
  const bool valid = is_utf8(text);
  std::string out(1, quote);
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '\n') {
      out += "\\n";
    } else if (absl::ascii_iscntrl(code) || (!valid && !absl::ascii_isascii(code))) {
      out += fmt::format("\\u{:04x}", code);
    } else {
      if (letter == quote || letter == '\\') out += '\\';
      out += letter;
    }
  }
  return out += quote;
}

bool is_identifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || letter == '$';
  });
}

// libbson spells the types that JSON lacks, but only inside a document.
std::string extended_json(Value value) {
  const Owned wrapper = doc("v", value);
  bson_t document;
  bson_init_static(&document, reinterpret_cast<const uint8_t*>(wrapper.bytes().data()),
                   wrapper.bytes().size());
  const std::unique_ptr<char, decltype(&bson_free)> text(bson_as_relaxed_extended_json(&document, nullptr),
                                                         bson_free);
  if (!text) return quoted(to_hex(value.bytes()), Dialect::json);
  const std::string_view json = text.get();
  const size_t start = json.find(':') + 2;
  return std::string(json.substr(start, json.size() - start - 2));
}

std::string double_text(Value value) {
  if (!std::isfinite(value.as_double())) return extended_json(value);
  const std::string text = fmt::format("{}", value.as_double());
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string shell_scalar(Value value) {
  constexpr Date kYear10000{Duration(253'402'300'800'000)};
  switch (value.type()) {
    case Type::int64: return fmt::format("Long('{}')", value.as_int64());
    case Type::decimal: return fmt::format("Decimal128('{}')", Decimal(value).to_string());
    case Type::object_id: return fmt::format("ObjectId('{}')", to_hex(value.bytes()));
    case Type::code:
      return fmt::format("Code({})", quoted(value.as_string(), Dialect::shell));  // libbson stops at a NUL
    case Type::timestamp:
      return fmt::format("Timestamp({}, {})", value.as_timestamp().seconds, value.as_timestamp().increment);
    case Type::date:
      if (value.as_date() < Date() || value.as_date() >= kYear10000) break;
      return fmt::format("ISODate('{}')", format_date(value.as_date()));
    default: break;
  }
  return extended_json(value);
}

std::string scalar(Value value, Dialect dialect) {
  switch (value.type()) {
    case Type::string: return quoted(value.as_string(), dialect);
    case Type::int32: return std::to_string(value.as_int64());
    case Type::real: return double_text(value);
    case Type::missing: return dialect == Dialect::shell ? "(missing)" : "null";
    default: return dialect == Dialect::shell ? shell_scalar(value) : extended_json(value);
  }
}

void print(std::string& out, Value value, Dialect dialect) {
  if (!value.is_container()) {
    out += scalar(value, dialect);
    return;
  }
  const bool shell = dialect == Dialect::shell;
  const bool named = value.is(Type::document);
  const std::string_view padding = shell && named && !value.empty() ? " " : "";
  out += named ? '{' : '[';
  std::string_view separator = padding;
  for (const auto& [name, child] : value) {
    out += separator;
    separator = ", ";
    if (named) (out += shell && is_identifier(name) ? std::string(name) : quoted(name, dialect)) += ": ";
    print(out, child, dialect);
  }
  (out += padding) += named ? '}' : ']';
}

}  // namespace

std::string to_text(Value value) {
  std::string out;
  print(out, value, Dialect::shell);
  return out;
}

std::string to_brief_text(Value value) { return shortened(to_text(value), 200); }

std::string to_json(Value value) {
  std::string out;
  print(out, value, Dialect::json);
  return out;
}

std::optional<Owned> from_json(std::string_view json) {
  const std::string wrapper = fmt::format("{{\"v\": {}}}", json);
  bson_t document;
  if (!bson_init_from_json(&document, wrapper.c_str(), -1, nullptr)) return std::nullopt;
  const absl::Cleanup destroy = [&] { bson_destroy(&document); };
  return Value(Type::document, {reinterpret_cast<const char*>(bson_get_data(&document)), document.len})
      .first();
}

bool is_utf8(std::string_view text) {
  return text.empty() || bson_utf8_validate(text.data(), text.size(), true);
}

}  // namespace viewtide::bson
