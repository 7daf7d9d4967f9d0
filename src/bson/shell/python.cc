#include "bson/shell/python.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bson/shell/constructors.h"
#include "bson/shell/scanner.h"

namespace viewtide::bson {
namespace {

[[noreturn]] void cannot_read(const Handle& callee, std::string_view example) {
  throw SyntaxError(
      callee.offset,
      fmt::format("{} cannot read its arguments with certainty; write it like {}", callee.name, example));
}

// In the order of `names`, and missing where one is not given. Nothing if there is any other.
template <size_t Count>
std::optional<std::array<Value, Count>> by_position(const CallArguments& arguments,
                                                    const std::array<std::string_view, Count>& names) {
  std::array<Value, Count> values;
  if (arguments.positional.size() > Count) return std::nullopt;
  std::ranges::copy(arguments.positional, values.begin());
  for (const auto& [name, value] : arguments.keywords) {
    const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
    if (index == Count || values.at(index).present()) return std::nullopt;
    values.at(index) = value;
  }
  return values;
}

// PyMongo takes a time with no zone for UTC.
Owned make_datetime(const Handle& callee, const CallArguments& arguments) {
  const auto parts = by_position<8>(
      arguments, {"year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo"});
  const auto is_whole = [](Value part) {
    return !part.present() || (part.is(Type::int32) && part.as_int64() >= 0);
  };
  if (parts && std::all_of(parts->begin(), parts->end() - 1, is_whole) &&
      (parts->back().is_nullish() || parts->back().as_string() == "UTC") &&
      parts->at(6).as_int64() < 1'000'000) {
    const auto part = [&](size_t index) { return parts->at(index).as_int64(); };
    if (const auto date =
            parse_date(fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", part(0), part(1), part(2),
                                   part(3), part(4), part(5), part(6) / 1000))) {
      return *date;
    }
  }
  cannot_read(callee, "datetime(2024, 1, 31, 9, 30, tzinfo=timezone.utc)");
}

Owned make_dictionary(const Handle& callee, const CallArguments& arguments) {
  constexpr std::string_view kExample = R"(SON([("total", -1), ("_id", 1)]))";
  const Value first = arguments.positional.empty() ? Value() : Value(arguments.positional.front());
  if (arguments.positional.size() > 1 || (first.present() && !first.is_container())) {
    cannot_read(callee, kExample);
  }
  DocumentBuilder fields;
  for (const auto& [name, value] : first) {
    const bool is_pair = first.is(Type::array);
    if (is_pair && (value.count() != 2 || !value.first().is(Type::string) ||
                    value.first().as_string().find('\0') != std::string_view::npos)) {
      cannot_read(callee, kExample);
    }
    fields.add(is_pair ? value.first().as_string() : name, is_pair ? value["1"] : value);
  }
  return fields.add_all(arguments.keywords).finish();
}

}  // namespace

std::optional<Owned> construct_in_python(const Handle& callee, const CallArguments& arguments) {
  if (callee.is("datetime")) return make_datetime(callee, arguments);
  if (callee.is("dict") || callee.is("SON") || callee.is("OrderedDict")) {
    return make_dictionary(callee, arguments);
  }
  if (!arguments.keywords.empty()) return std::nullopt;
  if (callee.is("datetime.fromisoformat")) return construct(callee.offset, "ISODate", arguments.positional);
  if (callee.is("re.compile") || callee.is("Regex")) {
    return construct(callee.offset, "RegExp", arguments.positional);
  }
  return callee.is("Int64") ? std::optional(construct(callee.offset, "Long", arguments.positional))
                            : std::nullopt;
}

Duration make_timedelta(const Handle& callee, const CallArguments& arguments) {
  constexpr std::array kMilliseconds{864e5, 1e3, 1e-3, 1.0, 6e4, 36e5, 7 * 864e5};
  const auto parts = by_position<7>(
      arguments, {"days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"});
  double total = parts ? 0 : NAN;
  for (size_t i = 0; parts && i < parts->size(); ++i) {
    const Value part = parts->at(i);
    if (part.present()) total += part.is_number() ? part.as_double() * kMilliseconds.at(i) : NAN;
  }
  if (!(std::abs(total) < 0x1p50)) cannot_read(callee, "timedelta(days=7)");
  return Duration(std::llround(total));
}

}  // namespace viewtide::bson
