#include "support/bucketed.h"

#include <fmt/core.h>

namespace viewtide::test {
namespace {

std::string after_any_stages(Generator& random) {
  bool ids_are_unique = true;
  std::string stages = random.row_wise_stages(3, ids_are_unique);
  stages += random.group(random.group_key());
  return stages + random.pick({"", "", "{ $match: { n: { $gt: 0 } } }",
                               "{ $set: { copy: '$_id' } }, { $unset: 'm' }"});
}

std::string by_nested_arrays(Generator& random) {
  std::string stages;
  for (int i = 1 + random.below(3); i > 0; --i) {
    stages += random.pick({"{ $unwind: '$grid' }, ", "{ $unwind: '$grid' }, ", "{ $unwind: '$grid.k' }, ",
                           "{ $unwind: { path: '$grid', preserveNullAndEmptyArrays: true } }, ",
                           "{ $set: { grid: '$grid.k' } }, { $unwind: '$grid' }, "});
  }
  return stages + random.group(random.pick(
                      {"{ a: '$grid' }", "{ a: '$grid' }", "{ a: '$grid.k' }", "{ a: '$grid', b: '$j' }"}));
}

std::string by_time(Generator& random) {
  const std::string date = fmt::format("date: '$when', timezone: '{}'", random.clock_change().zone);
  const int kind = random.below(3);
  std::string filter;
  std::string parts;
  if (kind == 0) {
    parts = fmt::format("t: {{ $dateTrunc: {{ {}, {} }} }}, ", date,
                        random.pick({"unit: 'hour'", "unit: 'hour', binSize: 5", "unit: 'day'",
                                     "unit: 'week'", "unit: 'month'"}));
  } else if (kind == 1) {
    // The server has no text for other years.
    filter =
        "{ $match: { $nor: [{ when: { $lt: ISODate('0001-01-01') } }, { when: { $gt: ISODate('9999-12-30') } "
        "}] } }, ";
    parts = fmt::format("t: {{ $dateToString: {{ {}, format: '{}' }} }}, ", date,
                        random.pick({"%Y%m%d%H", "%Y-%m-%dT%H:%M", "%d/%m/%Y", "%Y-%m"}));
  } else {
    int left = 1 + random.below(4);
    for (const char* part : {"year", "month", "dayOfMonth", "hour"}) {
      if (left-- > 0) parts += fmt::format("{0}: {{ ${0}: {{ {1} }} }}, ", part, date);
    }
  }
  return filter + random.group("{ " + parts + random.pick({"", "", "j: '$j'"}) + " }");
}

// No two groups have the same least or greatest member, but one takes over another's all the time.
Generated with_unique_values(Generator& random) {
  const std::string group = fmt::format(
      "{{ $group: {{ _id: {}, least: {{ $min: {{ id: '$_id' }} }}, most: {{ $max: {{ id: '$_id' }} }} }} }}",
      random.pick({"{ a: '$k' }", "{ a: '$k', b: '$j' }", "{ $isNumber: '$n' }"}));
  const std::string index = random.pick({"", "indexes = ['{ key: { most: 1 }, unique: true }']\n"});
  if (!index.empty() && random.below(2) == 0) return {.pipeline = "[" + group + "]", .settings = index};
  return {.pipeline = fmt::format("[{}, {{ $project: {{ _id: {}, group: '$_id', most: 1 }} }}]", group,
                                  random.pick({"'$least'", "'$least'", "0"})),
          .settings = "key = ['group']\n" + index};
}

}  // namespace

Generated generate_bucketed(Generator& generator) {
  const int kind = generator.below(4);
  if (kind == 0) return with_unique_values(generator);
  return {"[" + (kind == 1 ? after_any_stages : kind == 2 ? by_nested_arrays : by_time)(generator) + "]"};
}

}  // namespace viewtide::test
