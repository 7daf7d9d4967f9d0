#include "bson/shell/constructors.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <boost/algorithm/hex.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/decimal.h"
#include "bson/print.h"
#include "bson/shell/scanner.h"

namespace viewtide::bson {
namespace {

// Always long enough to index: arguments that were not given are missing.
using Arguments = std::array<Value, 2>;
using Result = std::optional<Owned>;

std::string spelling(Value value) {
  if (value.is(Type::int64)) return std::to_string(value.as_int64());
  return value.is(Type::string) ? std::string(value.as_string()) : to_text(value);
}

std::optional<int64_t> integer(Value value) {
  int64_t number = value.as_int64();
  const bool whole = value.is_number() ? static_cast<double>(number) == value.as_double()
                                       : absl::SimpleAtoi(spelling(value), &number);
  return whole ? std::optional(number) : std::nullopt;
}

std::optional<std::string> bytes_from_hex(std::string hex) {
  std::erase(hex, '-');
  if (hex.size() % 2 != 0 || !std::ranges::all_of(hex, absl::ascii_isxdigit)) return std::nullopt;
  return boost::algorithm::unhex(hex);
}

Result checked_binary(std::optional<int64_t> subtype, const std::optional<std::string>& data) {
  if (!data || !subtype || !std::in_range<uint8_t>(*subtype)) return std::nullopt;
  return bson::binary(*data, static_cast<uint8_t>(*subtype));
}

Result make_date(const Arguments& arguments) {
  if (arguments[1].present()) return std::nullopt;
  if (arguments[0].is(Type::date)) return arguments[0];
  if (arguments[0].is_number()) {
    const auto milliseconds = integer(arguments[0]);
    return milliseconds ? Result(Date(Duration(*milliseconds))) : std::nullopt;
  }
  const auto date = parse_date(arguments[0].as_string());
  return date ? Result(*date) : std::nullopt;
}

// JavaScript reads a time with no zone in the zone of whichever machine runs the shell.
Result make_javascript_date(const Arguments& arguments) {
  const std::string_view text = arguments[0].as_string();
  const size_t time = text.find(':');
  const bool ambiguous =
      time != std::string_view::npos && text.find_first_of("Zz+-", time) == std::string_view::npos;
  return ambiguous ? std::nullopt : make_date(arguments);
}

Result make_object_id(const Arguments& arguments) {
  const auto bytes = bytes_from_hex(spelling(arguments[0]));
  return bytes && bytes->size() == 12 ? Result(Owned(Type::object_id, *bytes)) : std::nullopt;
}

Result make_int32(const Arguments& arguments) {
  const auto number = integer(arguments[0]);
  return number && std::in_range<int32_t>(*number) ? Result(static_cast<int32_t>(*number)) : std::nullopt;
}

Result make_int64(const Arguments& arguments) {
  const auto number = integer(arguments[0]);
  return number && !arguments[1].present() ? Result(*number) : std::nullopt;
}

Result make_double(const Arguments& arguments) {
  double number = arguments[0].as_double();
  return arguments[0].is_number() || absl::SimpleAtod(spelling(arguments[0]), &number) ? Result(number)
                                                                                       : std::nullopt;
}

Result make_decimal(const Arguments& arguments) {
  const auto number = Decimal::parse(spelling(arguments[0]));
  return number ? Result(number->to_value()) : std::nullopt;
}

Result make_timestamp(const Arguments& arguments) {
  const bool named = arguments[0].is(Type::document);
  const auto seconds = integer(named ? arguments[0]["t"] : arguments[0]);
  const auto increment = integer(named ? arguments[0]["i"] : arguments[1]);
  if (!seconds || !increment || !std::in_range<uint32_t>(*seconds) || !std::in_range<uint32_t>(*increment)) {
    return std::nullopt;
  }
  return Timestamp{static_cast<uint32_t>(*seconds), static_cast<uint32_t>(*increment)};
}

Result make_uuid(const Arguments& arguments) {
  const auto bytes = bytes_from_hex(spelling(arguments[0]));
  return bytes && bytes->size() == 16 ? checked_binary(4, bytes) : std::nullopt;
}

Result make_bin_data(const Arguments& arguments) {
  std::string bytes;
  const bool valid = arguments[1].is(Type::string) && absl::Base64Unescape(spelling(arguments[1]), &bytes);
  return valid ? checked_binary(integer(arguments[0]), bytes) : std::nullopt;
}

Result make_binary_from_base64(const Arguments& arguments) {
  const Owned generic = 0;
  return make_bin_data({arguments[1].present() ? arguments[1] : Value(generic), arguments[0]});
}

Result make_hex_data(const Arguments& arguments) {
  return checked_binary(integer(arguments[0]), bytes_from_hex(spelling(arguments[1])));
}

Result make_regex(const Arguments& arguments) {
  const std::string pattern(arguments[0].as_string());
  std::string flags(arguments[1].as_string());
  std::erase(flags, 'g');  // says how to repeat a search, which a match never does
  std::ranges::sort(flags);
  if (!arguments[0].is(Type::string) || pattern.find('\0') != std::string::npos ||
      flags.find_first_not_of("imsux") != std::string::npos) {
    return std::nullopt;
  }
  return Owned(Type::regex, pattern + '\0' + flags + '\0');
}

Result make_code(const Arguments& arguments) {
  if (!arguments[0].is(Type::string) || arguments[1].present()) return std::nullopt;
  return Value(Type::code, arguments[0].bytes());
}

Result make_min_key(const Arguments& /*arguments*/) { return Value(Type::min_key, {}); }
Result make_max_key(const Arguments& /*arguments*/) { return Value(Type::max_key, {}); }

struct Constructor {
  std::string_view name;
  Result (*make)(const Arguments&);
  std::string_view example;
};

constexpr auto kConstructors = std::to_array<Constructor>({
    {"ISODate", make_date, "'2024-01-31T09:30:00Z'"},
    {"Date", make_javascript_date, "'2024-01-31T09:30:00Z'"},
    {"ObjectId", make_object_id, "'65b9f0c2a1d4e3b2c1a09f87'"},
    {"ObjectID", make_object_id, "'65b9f0c2a1d4e3b2c1a09f87'"},
    {"ObjectId.createFromHexString", make_object_id, "'65b9f0c2a1d4e3b2c1a09f87'"},
    {"NumberInt", make_int32, "5"},
    {"Int32", make_int32, "5"},
    {"NumberLong", make_int64, "'5'"},
    {"Long", make_int64, "'5'"},
    {"Long.fromNumber", make_int64, "5"},
    {"Long.fromString", make_int64, "'5'"},
    {"Double", make_double, "5"},
    {"NumberDecimal", make_decimal, "'9.99'"},
    {"Decimal128", make_decimal, "'9.99'"},
    {"Decimal128.fromString", make_decimal, "'9.99'"},
    {"Timestamp", make_timestamp, "1706693400, 1"},
    {"UUID", make_uuid, "'3b241101-e2bb-4255-8caf-4136c566a962'"},
    {"BinData", make_bin_data, "0, 'AQID'"},
    {"Binary.createFromBase64", make_binary_from_base64, "'AQID', 0"},
    {"HexData", make_hex_data, "0, '010203'"},
    {"RegExp", make_regex, "'^a', 'i'"},
    {"BSONRegExp", make_regex, "'^a', 'i'"},
    {"Code", make_code, "'function () { return 1 }'"},
    {"MinKey", make_min_key, ""},
    {"MaxKey", make_max_key, ""},
});

}  // namespace

Owned construct(size_t offset, std::string_view name, const std::vector<Owned>& arguments) {
  // It may be named through its module, as in mongoose.Types.ObjectId.
  const auto* constructor = std::ranges::find_if(kConstructors, [&](const Constructor& known) {
    return name == known.name || name.ends_with(fmt::format(".{}", known.name));
  });
  if (constructor == kConstructors.end()) {
    std::vector<std::string_view> names;
    names.reserve(kConstructors.size());
    for (const Constructor& known : kConstructors) names.push_back(known.name);
    refuse_code(offset,
                fmt::format("{}() is neither defined here nor a known constructor; the nearest is {}()",
                            shortened(name, 40), nearest(name, names)));
  }
  if (Arguments given; arguments.size() <= given.size()) {
    std::ranges::copy(arguments, given.begin());
    if (Result value = constructor->make(given)) return std::move(*value);
  }
  throw SyntaxError(offset, fmt::format("{0} cannot read {1} with certainty; write it like {0}({2})", name,
                                        to_brief_text(array_of(arguments)), constructor->example));
}

Owned unwrap_extended_json(size_t offset, Owned document) {
  const std::string_view name = document.first_name();
  if (document.count() == 1) {
    if (name == "$date") return construct(offset, "ISODate", {document.first()});
    if (name == "$numberInt") return construct(offset, "NumberInt", {document.first()});
    if (name == "$numberLong") return construct(offset, "NumberLong", {document.first()});
    if (name == "$numberDouble") return construct(offset, "Double", {document.first()});
    if (name == "$uuid") return construct(offset, "UUID", {document.first()});
  }
  if (!one_of(name, {"$oid", "$numberDecimal", "$binary", "$timestamp", "$regularExpression", "$minKey",
                     "$maxKey", "$symbol", "$code", "$undefined"})) {
    return document;
  }
  if (Result value = from_json(to_json(document))) return std::move(*value);
  throw SyntaxError(offset, fmt::format("this is not a valid Extended JSON {}", name));
}

}  // namespace viewtide::bson
