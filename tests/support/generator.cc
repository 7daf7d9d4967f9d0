#include "support/generator.h"

#include <fmt/core.h>

#include <array>

#include "base/time.h"

namespace viewtide::test {

std::string Generator::pick(std::initializer_list<std::string_view> choices) {
  return std::string(choices.begin()[below(static_cast<int>(choices.size()))]);
}

Generator::ClockChange Generator::clock_change() const {
  // Back by two hours, three, a half and twenty-three; forward by a day; at midnight; and none at all.
  static constexpr auto kChanges = std::to_array<ClockChange>({{"Antarctica/Troll", "2025-10-26T01:00Z"},
                                                               {"Antarctica/Casey", "2018-03-10T17:00Z"},
                                                               {"Australia/Lord_Howe", "2025-04-05T15:00Z"},
                                                               {"Pacific/Kwajalein", "1969-09-30T13:00Z"},
                                                               {"Pacific/Apia", "2011-12-30T10:00Z"},
                                                               {"America/Asuncion", "2017-10-01T04:00Z"},
                                                               {"America/Sao_Paulo", "2018-02-18T02:00Z"},
                                                               {"+05:45", "2024-12-31T18:15Z"}});
  return kChanges.at(zone_ % kChanges.size());
}

// Upper case comes first in bytes, and 'B' after 'a' in a collation.
std::string Generator::id() {
  const std::string id = plain_id();
  return themes_.collation && id == "'b'" ? "'B'" : id;
}

std::string Generator::respelled(std::string text) {
  if (!themes_.collation) return text;
  for (size_t at = text.find("'b'"); at != std::string::npos; at = text.find("'b'", at + 1)) {
    text.replace(at, 3, pick({"'b'", "'B'"}));
  }
  for (size_t at = text.find("'a'"); at != std::string::npos; at = text.find("'a'", at + 1)) {
    text.replace(at, 3, pick({"'a'", "'A'", "'á'"}));
  }
  return text;
}

std::string Generator::plain_id() {
  return pick({"1", "2", "3", "4", "5", "6.5", "Long('7')", "'a'", "'b'", "'$k'", "{ x: 1 }",
               "{ x: { j: 'b' } }", "null", "ISODate('2024-01-01')", "ObjectId('65b9f0c2a1d4e3b2c1a09f87')"});
}

std::string Generator::key() {
  return pick({"'a'", "'a'", "'b'", "'A'", "'$n'", "''", "1", "1.0", "Long('1')", "Decimal128('1.0')", "2",
               "null", "true", "{ j: 'b' }"});
}

// The finite ones add up exactly in any order, so the server's own rounding never shows.
std::string Generator::number() {
  if (below(12) == 0) return pick({"NaN", "Infinity", "-Infinity", "'7'", "null", "[1, 2]", "true"});
  return pick({"0", "1", "2", "-3", "7", "2147483647", "Long('5')", "Long('4294967296')", "0.5", "-2.25",
               "1e9", "Decimal128('1.25')", "Decimal128('-0.50')"});
}

std::string Generator::nested(int levels) {
  const int kind = levels == 0 ? 0 : below(6);
  if (kind == 0) return pick({"7", "7", "8", "null"});
  if (kind == 1) return fmt::format("{{ k: {} }}", nested(levels - 1));
  std::string elements;
  for (int i = 1 + below(2); i > 0; --i) elements += nested(levels - 1) + ", ";
  return "[" + elements + "]";
}

std::string Generator::moment() {
  if (below(5) == 0) {
    return pick({"null", "new Date(568971820800000)", "new Date(-70000000000000)", "ISODate('0001-01-01')",
                 "ISODate('9999-12-31T23:59:59Z')", "Timestamp(1761438600, 1)",
                 "ObjectId('68fd6b88a1d4e3b2c1a09f87')"});
  }
  return fmt::format("new Date({})", instant().time_since_epoch().count());
}

Date Generator::instant() {
  const int minutes = below(3) == 0 ? 90 * (below(41) - 20) : 20 * (below(19) - 9);
  return parse_date(clock_change().at).value() + std::chrono::minutes(minutes);
}

std::string Generator::field(std::string_view name) {
  if (name == "k") return key();
  if (name == "due") {
    return below(5) == 0 ? pick({"null", "'soon'", "7", "[]"})
                         : fmt::format("new Date({})", instant().time_since_epoch().count());
  }
  if (name == "grid") return nested(3);
  if (name == "when") return moment();
  if (name == "j") return pick({"'a'", "'b'", "null", "[]", "['a', 'b']"});
  if (name == "sub") {
    return below(4) == 0 ? key() : fmt::format("{{ k: {}, n: {} }}", field("j"), pick({"1", "2.5", "null"}));
  }
  if (name != "items") return number();
  std::string items;
  for (int i = below(4); i > 0; --i) items += field("sub") + ", ";
  return below(6) == 0 ? field("sub") : "[" + items + "]";
}

std::string Generator::document() {
  std::string fields;
  for (const char* name : {"k", "j", "n", "m", "sub", "items"}) {
    if (below(6) > 0) fields += fmt::format("{}: {}, ", name, field(name));
  }
  if (themes_.edges) fields += fmt::format("grid: {}, when: {}", field("grid"), field("when"));
  if (themes_.clock && below(8) > 0) fields += "due: " + field("due");
  return respelled("{ " + fields + "}");
}

std::string Generator::change() {
  const std::string name = themes_.clock && below(4) == 0   ? "due"
                           : themes_.edges && below(3) == 0 ? pick({"grid", "when"})
                                                            : pick({"k", "j", "n", "m", "sub", "items"});
  return below(4) == 0 ? fmt::format("{{ $unset: {{ {}: 1 }} }}", name)
                       : fmt::format("{{ $set: {{ {}: {} }} }}", name, respelled(field(name)));
}
std::string Generator::row_wise_stages(int most, bool& ids_are_unique) {
  std::string stages;
  for (int i = below(most + 1); i > 0; --i) {
    const bool keeps_ids = below(2) == 0;
    ids_are_unique = ids_are_unique && keeps_ids;
    stages +=
        keeps_ids
            ? pick({"{ $match: { k: { $ne: 'b' } } }",
                    "{ $match: { $or: [{ n: { $gt: 0 } }, { j: 'a' }, { m: null }] } }",
                    "{ $match: { $expr: { $gt: [{ $size: { $objectToArray: '$$ROOT' } }, 2] } } }",
                    "{ $match: { $jsonSchema: { maxProperties: 6 } } }",
                    "{ $set: { m: { $cond: [{ $isNumber: '$n' }, { $multiply: ['$n', 2] }, '$$REMOVE'] } } }",
                    "{ $addFields: { j: '$sub.k', fields: { $size: { $objectToArray: '$$CURRENT' } } } }",
                    "{ $project: { k: 1, j: 1, n: 1, due: 1, items: 1, m: { $ifNull: ['$m', 0] } } }",
                    "{ $project: { m: 0, 'sub.n': 0 } }", "{ $unset: ['j', 'items.k'] }"})
            : pick({"{ $unwind: '$items' }",
                    "{ $unwind: { path: '$j', preserveNullAndEmptyArrays: true, includeArrayIndex: 'm' } }",
                    "{ $project: { _id: 0, k: 1, n: 1, m: 1, j: 1, due: 1, items: 1 } }",
                    "{ $project: { _id: 0 } }", "{ $set: { _id: '$j', m: '$_id' } }",
                    "{ $replaceWith: { k: '$k', n: '$n', sub: '$$ROOT', items: ['$sub', '$items'] } }",
                    "{ $replaceRoot: { newRoot: { $mergeObjects: [{ n: 1 }, '$$ROOT', { _id: '$k' }] } } }",
                    "{ $redact: { $cond: [{ $eq: ['$j', 'b'] }, '$$PRUNE', '$$DESCEND'] } }"});
    stages += ", ";
  }
  return stages;
}

std::string Generator::group_key() {
  return pick({"null", "{ a: '$k' }", "{ a: '$k', b: '$j' }", "{ a: '$sub.k' }", "{ a: { b: '$j' } }",
               "{ $cond: [{ $isArray: '$k' }, 'array', '$k'] }", "{ $isNumber: '$n' }"});
}

std::string Generator::group(const std::string& key) {
  std::string fields;
  for (const char* name : {"n", "m", "k"}) {
    const std::string function = pick({"$sum", "$sum", "$avg", "$min", "$max", "$count"});
    const std::string argument =
        pick({"'$n'", "'$n'", "'$m'", "'$k'", "'$items.n'", "'$sub'", "1", "{ $ifNull: ['$m', 0.5] }"});
    fields += fmt::format(", {}: {{ {}: {} }}", name, function, function == "$count" ? "{}" : argument);
  }
  return fmt::format("{{ $group: {{ _id: {}{} }} }}, ", key, fields);
}

}  // namespace viewtide::test
