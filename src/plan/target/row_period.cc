#include "plan/target/row_period.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "plan/analysis/key_parts.h"
#include "plan/analysis/lineage.h"

namespace viewtide::plan {

std::optional<RowPeriod> RowPeriod::of(std::span<const Stage> stages, std::span<const std::string> row_key) {
  const auto last_group = std::ranges::find(stages.rbegin(), stages.rend(), "$group", &Stage::name);
  const auto keyed = last_group != stages.rend()
                         ? last_group.base() - 1
                         : std::ranges::find(stages, "$setWindowFields", &Stage::name);
  if (keyed == stages.end()) return std::nullopt;
  std::vector<std::string> paths;
  std::vector<bson::Owned> over_source;
  for (const bson::Field& part : key_parts_of(*keyed)) {
    const Traced traced = trace_back(part.value, {stages.begin(), keyed});
    paths.push_back(find_in_rows(part, {keyed, stages.end()}, row_key).value_or(""));
    over_source.push_back(traced.unwound || paths.back().empty() ? bson::Owned() : traced.expression);
  }
  const auto period = find_period(over_source);
  return period ? std::optional(RowPeriod{*period, std::move(paths)}) : std::nullopt;
}

bson::Owned RowPeriod::key(std::string_view at) const {
  bson::ArrayBuilder parts;
  for (const std::string& path : paths) {
    parts.add(path.empty() ? bson::Owned(nullptr) : null_if_missing(fmt::format("${}{}", at, path)));
  }
  return parts.finish();
}

bson::Owned RowPeriod::ends_after(Date cutoff, std::string_view at) const {
  return bson::doc(
      "$gt", bson::array({bson::doc("$ifNull", bson::array({period.end_of(key(at)), Date::max()})), cutoff}));
}

bson::Owned RowPeriod::overlaps(Date from, Date to) const {
  return bson::doc(
      "$and", bson::array({ends_after(from), bson::doc("$lt", bson::array({period.start_of(key()), to}))}));
}

std::string RowPeriod::shape() const { return to_hex(digest(bson::array({key(), period.end}).bytes())); }

}  // namespace viewtide::plan
