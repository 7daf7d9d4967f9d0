#include "plan/analysis/period.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "bson/builder.h"
#include "plan/stage.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;
using namespace std::chrono_literals;

struct Unit {
  std::string_view name;
  Duration length;
  std::string_view extractor;  // the operator that gives this part of a date
  std::string_view specifier;  // the same in a format
  std::string_view first;      // the value that the part starts from
};

// The first six are the parts of a date, coarsest first.
constexpr size_t kParts = 6;
constexpr auto kUnits = std::to_array<Unit>({{"year", 366 * 24h, "$year", "%Y", ""},
                                             {"month", 31 * 24h, "$month", "%m", "01"},
                                             {"day", 24h, "$dayOfMonth", "%d", "01"},
                                             {"hour", 1h, "$hour", "%H", "00"},
                                             {"minute", 1min, "$minute", "%M", "00"},
                                             {"second", 1s, "$second", "%S", "00"},
                                             {"quarter", 92 * 24h},
                                             {"week", 7 * 24h}});

Owned component(size_t index) { return fmt::format("$$c{}", index); }

bool is_constant_text(Value value) {
  return !value.present() || (value.is(bson::Type::string) && !value.as_string().starts_with('$'));
}

// What a date operator is applied to.
struct Operand {
  std::string field;
  Owned timezone;
  bool operator==(const Operand&) const = default;
};

std::optional<Operand> operand_of(Value arguments) {
  if (arguments.is(bson::Type::array)) arguments = arguments.first();
  const auto field = field_path(arguments["date"].present() ? arguments["date"] : arguments);
  if (!field || !is_constant_text(arguments["timezone"])) return std::nullopt;
  return Operand{*field, arguments["timezone"]};
}

// Also false for a value of another type, which an adopted row may have.
Owned is_within(const Owned& value, const Owned& least, const Owned& most) {
  return doc("$and", bson::array({doc("$gte", bson::array({value, least})),
                                  doc("$lte", bson::array({value, most}))}));
}

Period make_period(const Operand& operand, size_t index, const Owned& is_known, const Owned& start,
                   const Unit& unit, int64_t count) {
  return {.field = operand.field,
          .timezone = operand.timezone,
          .component = index,
          .is_known = is_known,
          .start = start,
          .end = doc("$dateAdd", doc({{"startDate", start},
                                      {"unit", unit.name},
                                      {"amount", count},
                                      {"timezone", operand.timezone}})),
          .longest = unit.length * count + (operand.timezone.present() ? 1h : 0h)};
}

Owned bound_to(const Period& period, const Owned& bound, Value key) {
  bson::DocumentBuilder variables;
  for (size_t i = 0; i < period.components; ++i) {
    variables.add(fmt::format("c{}", i), doc("$arrayElemAt", bson::array({key, static_cast<int32_t>(i)})));
  }
  return doc("$let", doc({{"vars", variables.finish()},
                          {"in", doc("$cond", bson::array({period.is_known, bound, nullptr}))}}));
}

std::optional<Period> from_truncation(Value arguments, size_t index) {
  constexpr int64_t kLargestBin = 100'000;
  const auto operand = operand_of(arguments);
  const auto* unit = std::ranges::find(kUnits, arguments["unit"].as_string(), &Unit::name);
  const int64_t count = arguments["binSize"].present() ? arguments["binSize"].as_int64() : 1;
  if (!operand || unit == kUnits.end() || count < 1 || count > kLargestBin) return std::nullopt;
  // Adding to a date near the end of the range would overflow.
  constexpr Duration kFarthest(int64_t{1} << 53U);
  return make_period(*operand, index, is_within(component(index), Date(-kFarthest), Date(kFarthest)),
                     component(index), *unit, count);
}

// Reads the text back with the same format, after adding the finer parts that it lacks.
std::optional<Period> from_text(Value arguments, size_t index) {
  const auto operand = operand_of(arguments);
  std::string format(arguments["format"].as_string());
  if (!operand || arguments["onNull"].present() || !is_constant_text(arguments["format"])) {
    return std::nullopt;
  }
  size_t parts = 0;
  while (parts < kParts && format.find(kUnits.at(parts).specifier) != std::string::npos) ++parts;
  if (parts == 0 || std::ranges::count(format, '%') != static_cast<ptrdiff_t>(parts)) return std::nullopt;
  std::string rest;
  for (size_t part = parts; part < kParts; ++part) {
    (format += ' ') += kUnits.at(part).specifier;
    (rest += ' ') += kUnits.at(part).first;
  }
  const Owned text = doc("$concat", bson::array({component(index), rest}));
  const Owned start = doc(
      "$dateFromString",
      doc({{"dateString", text}, {"format", format}, {"timezone", operand->timezone}, {"onError", nullptr}}));
  const Owned is_text = doc("$eq", bson::array({doc("$type", component(index)), "string"}));
  return make_period(*operand, index, is_text, start, kUnits.at(parts - 1), 1);
}

std::optional<Period> from_parts(std::span<const Owned> components, size_t year, const Operand& operand) {
  bson::DocumentBuilder parts;
  bson::ArrayBuilder in_range;
  size_t count = 0;
  for (; count < kParts; ++count) {
    const auto found = std::ranges::find_if(components, [&](const Owned& other) {
      return other.first_name() == kUnits.at(count).extractor && operand_of(other.first()) == operand;
    });
    if (found == components.end()) break;
    const Owned part = component(found - components.begin());
    parts.add(kUnits.at(count).name, part);
    in_range.add(is_within(part, count == 0 ? 1 : 0, 9999));
  }
  return make_period(operand, year, doc("$and", in_range.finish()),
                     doc("$dateFromParts", parts.add("timezone", operand.timezone).finish()),
                     kUnits.at(count - 1), 1);
}

}  // namespace

std::optional<Period> find_period(std::span<const Owned> components) {
  std::optional<Period> shortest;
  for (size_t i = 0; i < components.size(); ++i) {
    const std::string_view name = components[i].first_name();
    const Value arguments = components[i].first();
    std::optional<Period> period;
    if (name == "$dateTrunc") period = from_truncation(arguments, i);
    if (name == "$dateToString") period = from_text(arguments, i);
    if (const auto operand = operand_of(arguments); operand && name == "$year") {
      period = from_parts(components, i, *operand);
    }
    if (period && (!shortest || period->longest < shortest->longest)) shortest = period;
  }
  if (shortest) shortest->components = components.size();
  return shortest;
}

Owned Period::start_of(Value key) const { return bound_to(*this, start, key); }

Owned Period::end_of(Value key) const { return bound_to(*this, end, key); }

// It is as much as the zone's offset changes around either bound, and a minute for an offset with seconds.
Owned Period::slack_between(const Owned& from, const Owned& to) const {
  using bson::array;
  if (!timezone.present()) return 0;
  const auto offset = [&](const Owned& bound, Duration later) {
    const Owned date = doc("$add", array({bound, later.count()}));
    return doc("$toInt",
               doc("$dateToString", doc({{"date", date}, {"format", "%Z"}, {"timezone", timezone}})));
  };
  const auto shift = [&](const Owned& bound) {
    return doc("$abs", doc("$subtract",
                           array({offset(bound, kLargestClockShift), offset(bound, -kLargestClockShift)})));
  };
  const Owned minutes = doc("$add", array({doc("$max", array({shift(from), shift(to)})), 1}));
  const Owned is_plain = doc("$and", array({is_within(from, kEarliestPlainDate, kLatestPlainDate),
                                            is_within(to, kEarliestPlainDate, kLatestPlainDate)}));
  return doc("$cond", array({is_plain, doc("$multiply", array({minutes, Duration(1min).count()})),
                             kLargestClockShift.count()}));
}

}  // namespace viewtide::plan
