#include "plan/stage_table.h"

#include <algorithm>
#include <array>

namespace viewtide::plan {
namespace {

constexpr auto kStages = std::to_array<StageKind>({
    {"$match", Scope::document, Outputs::some_unchanged},
    {"$project", Scope::document, Outputs::one_for_one},
    {"$set", Scope::document, Outputs::one_for_one},
    {"$addFields", Scope::document, Outputs::one_for_one},
    {"$unset", Scope::document, Outputs::one_for_one},
    {"$replaceRoot", Scope::document, Outputs::one_for_one},
    {"$replaceWith", Scope::document, Outputs::one_for_one},
    {"$redact", Scope::document},
    {"$unwind", Scope::document},
    {"$lookup", Scope::join, Outputs::one_for_one},
    {"$graphLookup", Scope::join, Outputs::one_for_one},
    {"$unionWith", Scope::union_with},
    {"$sort", Scope::sort, Outputs::some_unchanged},
    {"$limit", Scope::limit, Outputs::some_unchanged},
    {"$skip", Scope::limit, Outputs::some_unchanged},
    {"$group", Scope::group},
    {"$setWindowFields", Scope::window},
    {"$facet", Scope::whole_input},
    {"$bucketAuto", Scope::whole_input},
    {"$densify", Scope::whole_input},
    {"$count", Scope::shorthand},
    {"$sortByCount", Scope::shorthand},
    {"$bucket", Scope::shorthand},
    {"$fill", Scope::shorthand},
    {"$documents", Scope::generator},
    {"$geoNear", Scope::generator},
    {"$search", Scope::search},
    {"$searchMeta", Scope::search},
    {"$vectorSearch", Scope::search},
    {"$sample", Scope::unknown},
    {"$collStats", Scope::unknown},
    {"$indexStats", Scope::unknown},
    {"$planCacheStats", Scope::unknown},
    {"$listSessions", Scope::unknown},
    {"$listSearchIndexes", Scope::unknown},
    {"$rankFusion", Scope::unknown},
    {"$scoreFusion", Scope::unknown},
    {"$score", Scope::unknown},
});

}  // namespace

std::vector<std::string_view> stage_names() {
  std::vector<std::string_view> names;
  names.reserve(kStages.size());
  for (const StageKind& kind : kStages) names.push_back(kind.name);
  return names;
}

StageKind kind_of_stage(std::string_view name) {
  const auto* found = std::ranges::find(kStages, name, &StageKind::name);
  return found == kStages.end() ? StageKind{} : *found;
}

}  // namespace viewtide::plan
