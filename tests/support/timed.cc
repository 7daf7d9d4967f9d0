#include "support/timed.h"

#include <fmt/core.h>

namespace viewtide::test {
namespace {

constexpr std::string_view kIsDate = "{ $eq: [{ $type: '$due' }, 'date'] }";

std::string unit_and_zone(Generator& random,
                          std::initializer_list<std::string_view> units = {"minute", "hour", "hour", "day"}) {
  const std::string unit = random.pick(units);
  return fmt::format("unit: '{}', timezone: '{}'", unit, random.clock_change().zone);
}

std::string comparison(Generator& random, const std::string& left, const std::string& right) {
  const std::string name = random.pick({"$lt", "$lte", "$gt", "$gte", "$gte", "$eq", "$ne"});
  return random.below(2) == 0 ? fmt::format("{{ {}: [{}, {}] }}", name, left, right)
                              : fmt::format("{{ {}: [{}, {}] }}", name, right, left);
}

std::string cutoff(Generator& random) {
  switch (random.below(4)) {
    case 0:
      return fmt::format("{{ $dateSubtract: {{ startDate: '$$NOW', amount: 1, {} }} }}",
                         unit_and_zone(random));
    case 1: return "{ $subtract: ['$$NOW', 3600000] }";
    case 2: return fmt::format("{{ $dateTrunc: {{ date: '$$NOW', {} }} }}", unit_and_zone(random));
    default: return "'$$NOW'";
  }
}

std::string whole_units(Generator& random) {
  const std::string dates =
      random.pick({"startDate: '$due', endDate: '$$NOW'", "startDate: '$$NOW', endDate: '$due'"});
  return fmt::format("{{ $dateDiff: {{ {}, {} }} }}", dates, unit_and_zone(random));
}

// In hours, more or less. It fails unless `due` is a date.
std::string age(Generator& random) {
  const std::string milliseconds =
      random.pick({"{ $subtract: ['$$NOW', '$due'] }", "{ $subtract: ['$due', '$$NOW'] }",
                   "{ $subtract: [{ $toLong: '$$NOW' }, { $toLong: '$due' }] }",
                   "{ $subtract: [{ $cond: [{ $gt: ['$n', 1] }, '$due', '$$NOW'] }, '$due'] }",
                   "{ $dateDiff: { startDate: '$due', endDate: '$$NOW', unit: 'millisecond' } }"});
  std::string hours = fmt::format("{{ $divide: [{}, {}] }}", milliseconds,
                                  random.pick({"3600000", "{ $multiply: [1000, 60, 60] }"}));
  switch (random.below(5)) {
    case 0: return whole_units(random);
    case 1:
      return fmt::format("{{ {}: {} }}",
                         random.pick({"$floor", "$ceil", "$trunc", "$round", "$toInt", "$abs"}), hours);
    case 2: return fmt::format("{{ $max: [0, {}, -1] }}", hours);
    case 3:
      return fmt::format("{{ {}: [{{ $divide: [{}, 2] }}, {}] }}", random.pick({"$round", "$trunc"}),
                         random.below(2) == 0 ? hours : whole_units(random), random.below(2));
    default: return hours;
  }
}

std::string if_date(Generator& random, const std::string& test) {
  switch (random.below(3)) {
    case 0: return fmt::format("{{ $cond: [{}, {}, false] }}", kIsDate, test);
    case 1:
      return fmt::format(
          "{{ $switch: {{ branches: [{{ case: {{ $not: [{}] }}, then: true }}], default: {} }} }}", kIsDate,
          test);
    default:
      return fmt::format(
          "{{ $anyElementTrue: [{{ $map: {{ input: {{ $cond: [{}, [1], []] }}, in: {} }} }}] }}", kIsDate,
          test);
  }
}

}  // namespace

std::string clock_test(Generator& random) {
  const auto as_text = [&](std::string_view date) {
    return fmt::format("{{ $dateToString: {{ date: '{}', format: '%Y-%m-%d %H', timezone: '{}' }} }}", date,
                       random.clock_change().zone);
  };
  switch (random.below(9)) {
    case 0: return if_date(random, comparison(random, as_text("$due"), as_text("$$NOW")));
    case 1:
      return if_date(random, comparison(random,
                                        fmt::format("{{ $dateAdd: {{ startDate: '$due', amount: 2, {} }} }}",
                                                    unit_and_zone(random)),
                                        "'$$NOW'"));
    case 2: return comparison(random, "{ $ifNull: ['$due', '$$NOW'] }", cutoff(random));
    case 3:
      return fmt::format("{{ $gt: [{{ $size: {{ $filter: {{ input: ['$due', '$k'], cond: {} }} }} }}, 0] }}",
                         comparison(random, "'$$this'", cutoff(random)));
    case 4:
      return comparison(random, "'$due'",
                        "{ $dateSubtract: { startDate: '$$NOW', unit: 'hour', amount: { $cond: [{ $isNumber: "
                        "'$n' }, 1, 2] } } }");
    case 5:
    case 6:
      return if_date(random, comparison(random, age(random), random.pick({"0", "1", "2", "-1", "1.5"})));
    default: return comparison(random, "'$due'", cutoff(random));
  }
}

std::string clock_stages(Generator& random) {
  switch (random.below(7)) {
    case 0:
      return fmt::format("{{ $match: {{ $or: [{{ j: 'a' }}, {{ $expr: {}, k: {{ $ne: 2 }} }}] }} }}",
                         clock_test(random));
    case 1:
      return fmt::format("{{ $set: {{ since: {} }} }}, {{ $match: {{ $expr: {} }} }}, {{ $unset: 'since' }}",
                         cutoff(random), comparison(random, "'$due'", "'$since'"));
    case 2:
      return fmt::format(
          "{{ $set: {{ age: {{ $cond: [{}, {}, null] }} }} }}, {{ $match: {{ age: {} }} }}, {{ $project: {{ "
          "age: 0 }} }}",
          kIsDate, age(random),
          random.pick({"{ $lt: 2 }", "{ $not: { $gte: 0, $lte: 1.5 } }", "{ $in: [null, 1, 2] }"}));
    case 3:
      return fmt::format(
          "{{ $set: {{ k: {{ $cond: [{}, {}, '$k'] }} }} }}", kIsDate,
          random.below(2) == 0
              ? whole_units(random)
              : "{ $toString: { $round: { $divide: [{ $subtract: ['$$NOW', '$due'] }, 3600000] } } }");
    case 4: return fmt::format("{{ $set: {{ n: {{ $cond: [{}, '$n', 1] }} }} }}", clock_test(random));
    default: return fmt::format("{{ $match: {{ $expr: {} }} }}", clock_test(random));
  }
}

}  // namespace viewtide::test
