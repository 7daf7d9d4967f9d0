#include "plan/delta/obstacles.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "plan/analysis/inputs.h"

namespace viewtide::plan {
namespace {

// Wherever it stands in the stage: $sort itself, a window, or an accumulator such as $top.
Reason unusual_sort(const Stage& stage) {
  constexpr size_t kMostSortKeys = 31;  // the server's limit, less the one that breaks ties
  Reason reason;
  any_field(stage.document(), [&](const bson::Field& field) {
    if (field.name != "$sort" && field.name != "sortBy") return false;
    if (field.value.count() > kMostSortKeys) {
      reason = fmt::format("{} sorts by over {} fields", stage.label(), kMostSortKeys);
    }
    for (const bson::Field& key : field.value) {
      if (has_position(key.name)) {
        reason = fmt::format("{} sorts by a position in an array, `{}`", stage.label(), key.name);
      }
    }
    return reason.has_value();
  });
  return reason;
}

Reason needs_whole_collection(const Stage& stage) {
  if (const auto found = find_operator(stage.document(), {"$text", "$meta", "$geoNear"})) {
    return fmt::format("{} uses {}, which needs a query over the whole collection", stage.label(), *found);
  }
  return std::nullopt;
}

Reason union_obstacle(const Stage& stage, const Catalog& catalog) {
  if (joined_name(stage).empty()) return fmt::format("{} reads no collection", stage.label());
  return plan::find_obstacle(inner_stages(stage), catalog);
}

// With `reduced`, an earlier stage has made their input smaller than the source.
Reason find_obstacle(std::span<const Stage> stages, const Catalog& catalog, bool reduced);

Reason facet_obstacle(const Stage& stage, const Catalog& catalog, bool reduced) {
  for (const bson::Field& facet : stage.body) {
    if (Reason reason = find_obstacle(facet_stages(stage, facet.name), catalog, reduced)) return reason;
  }
  return std::nullopt;
}

Reason find_obstacle(std::span<const Stage> stages, const Catalog& catalog, bool reduced) {
  if (stages.size() > kMostStages) return fmt::format("it has over {} stages", kMostStages);
  for (const Stage& stage : stages) {
    if (Reason reason = needs_whole_collection(stage)) return reason;
    if (Reason reason = unusual_sort(stage)) return reason;
    if (Reason reason = stage.name == "$unionWith" ? union_obstacle(stage, catalog) : Reason()) return reason;
    if (Reason reason = stage.name == "$facet" ? facet_obstacle(stage, catalog, reduced) : Reason()) {
      return reason;
    }
    if (stage.name == "$bucketAuto" && !reduced) {
      return fmt::format(
          "{} needs its whole input, and no $group or $limit before it makes that smaller than the source",
          stage.label());
    }
    reduced = reduced || one_of(stage.name, {"$group", "$limit", "$facet"});
    if (one_of(stage.scope(), std::array{Scope::generator, Scope::search, Scope::unknown})) {
      return fmt::format("{} is not maintained incrementally", stage.label());
    }
  }
  return std::nullopt;
}

}  // namespace

Reason find_obstacle(std::span<const Stage> stages, const Catalog& catalog) {
  return find_obstacle(stages, catalog, false);
}

}  // namespace viewtide::plan
