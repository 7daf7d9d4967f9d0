#include "bson/ordered_key.h"

#include <cmath>

#include "base/bytes.h"
#include "bson/decimal.h"

namespace viewtide::bson {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63U;
constexpr char kEnd = 0;

// The server's order of types. Zero is left free to end a container.
char bracket(Type type) {
  switch (type) {
    case Type::min_key: return 1;
    case Type::missing:
    case Type::undefined: return 2;
    case Type::null: return 3;
    case Type::int32:
    case Type::int64:
    case Type::real:
    case Type::decimal: return 4;
    case Type::string:
    case Type::symbol: return 5;
    case Type::document: return 6;
    case Type::array: return 7;
    case Type::binary: return 8;
    case Type::object_id: return 9;
    case Type::boolean: return 10;
    case Type::date: return 11;
    case Type::timestamp: return 12;
    case Type::regex: return 13;
    case Type::db_pointer: return 14;
    case Type::code: return 15;
    case Type::code_with_scope: return 16;
    case Type::max_key: break;
  }
  return 17;
}

void append_double(std::string& out, double number) {
  const auto bits = std::bit_cast<uint64_t>(number == 0 ? 0.0 : number);
  const uint64_t ordered = (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
  append_big_endian(out, std::isnan(number) ? 0 : ordered);
}

// Every number is the greatest double not above it, then its own digits if that double is not all of it.
void append_exact_double(std::string& out, double number) {
  append_double(out, number);
  out += kEnd;
}

void append_decimal(std::string& out, Decimal number) {
  const Decimal::Floor floor = number.floor_double();
  if (floor.exact || number.is_nan()) return append_exact_double(out, floor.value);
  append_double(out, floor.value);
  out += '\1';

  // Numbers between two neighbouring doubles share a sign; scaled to 34 digits they compare by exponent
  // first.
  constexpr Uint128 kLeastOf34Digits = Uint128{10'000'000'000'000'000} * 100'000'000'000'000'000;
  constexpr int kExponentOffset = 1 << 14;
  Uint128 coefficient = number.coefficient();
  int exponent = number.exponent();
  for (; coefficient < kLeastOf34Digits; coefficient *= 10) --exponent;
  const size_t start = out.size();
  append_big_endian(out, static_cast<uint32_t>(exponent + kExponentOffset));
  append_big_endian(out, static_cast<uint64_t>(coefficient >> 64U));
  append_big_endian(out, static_cast<uint64_t>(coefficient));
  if (number.is_negative()) invert_from(out, start);
}

void append_integer(std::string& out, int64_t number) {
  constexpr int64_t kExactLimit = int64_t{1} << 53U;
  if (number < -kExactLimit || number > kExactLimit) return append_decimal(out, Decimal::from_int64(number));
  append_exact_double(out, static_cast<double>(number));
}

void append_text(std::string& out, std::string_view text) {
  for (size_t zero = text.find('\0'); zero != std::string_view::npos; zero = text.find('\0')) {
    out += text.substr(0, zero + 1);
    out += '\xFF';
    text.remove_prefix(zero + 1);
  }
  ((out += text) += kEnd) += kEnd;
}

void append_content(std::string& out, Value value);

// Documents compare field by field: by type, then by name, then by value.
void append_container(std::string& out, Value container) {
  for (const auto& [name, value] : container) {
    out += bracket(value.type());
    if (container.is(Type::document)) (out += name) += kEnd;
    append_content(out, value);
  }
  out += kEnd;
}

void append_content(std::string& out, Value value) {
  const std::string_view bytes = value.bytes();
  switch (value.type()) {
    case Type::int32:
    case Type::int64: return append_integer(out, value.as_int64());
    case Type::real: return append_exact_double(out, value.as_double());
    case Type::decimal: return append_decimal(out, Decimal(value));
    case Type::string:
    case Type::symbol:
    case Type::code: return append_text(out, value.as_string());
    case Type::document:
    case Type::array: return append_container(out, value);
    case Type::date: return append_big_endian(out, load<uint64_t>(bytes.data()) ^ kSignBit);
    case Type::timestamp: return append_big_endian(out, load<uint64_t>(bytes.data()));
    case Type::binary:
    case Type::db_pointer:
      append_big_endian(out, load<uint32_t>(bytes.data()));
      out += bytes.substr(4);
      return;
    case Type::code_with_scope: {
      ByteReader reader(bytes.substr(4));
      const std::string_view code = reader.sized();
      append_text(out, code);
      return append_container(out, Value(Type::document, bytes.substr(8 + code.size())));
    }
    default: out += bytes;
  }
}

}  // namespace

void append_ordered_key(std::string& out, Value value) {
  out += bracket(value.type());
  append_content(out, value);
}

std::string ordered_key(Value value) {
  std::string key;
  append_ordered_key(key, value);
  return key;
}

bool same_bracket(Value left, Value right) { return bracket(left.type()) == bracket(right.type()); }

}  // namespace viewtide::bson
