#include "plan/rewrite/side_by_side.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/stage.h"

namespace viewtide::plan {
namespace {

// A pipeline, as its first stages, the conditions of the filters after those, and what it then gives.
struct Filtered {
  bson::Owned head;
  std::vector<bson::Owned> conditions;
  bson::Value shape;
};

Filtered take_apart(bson::Value pipeline) {
  std::vector<bson::Value> stages = bson::elements_of(pipeline);
  Filtered filtered{.shape = stages.back()["$replaceWith"]};
  for (stages.pop_back(); !stages.empty() && stages.back().first_name() == "$match"; stages.pop_back()) {
    const std::vector<bson::Owned> own = conditions_of(stages.back().first());
    filtered.conditions.insert(filtered.conditions.begin(), own.begin(), own.end());
  }
  filtered.head = bson::array_of(stages);
  return filtered;
}

// Missing if a condition of its own is no expression.
bson::Owned shape_where_it_passes(const Filtered& filtered, const std::vector<bson::Owned>& shared) {
  bson::ArrayBuilder own;
  for (const bson::Owned& condition : filtered.conditions) {
    if (one_of(condition, shared)) continue;
    if (condition.first_name() != "$expr") return {};
    own.add(condition.first());
  }
  if (own.count() == 0) return filtered.shape;
  return bson::doc("$cond", bson::array({bson::doc("$and", own.finish()), filtered.shape, "$$REMOVE"}));
}

}  // namespace

bson::Owned side_by_side(std::span<const bson::Value> pipelines) {
  std::vector<Filtered> all(pipelines.size());
  std::ranges::transform(pipelines, all.begin(), take_apart);
  std::vector<bson::Owned> shared = all.front().conditions;
  for (const Filtered& filtered : all) {
    if (filtered.head != all.front().head) return {};
    std::erase_if(shared,
                  [&](const bson::Owned& condition) { return !one_of(condition, filtered.conditions); });
  }
  bson::DocumentBuilder shapes;
  for (size_t i = 0; i < all.size(); ++i) {
    const bson::Owned shape = shape_where_it_passes(all[i], shared);
    if (!shape.present()) return {};
    shapes.add(std::to_string(i), shape);
  }
  return bson::concatenated(
      all.front().head, bson::array({shared.empty() ? bson::Owned() : bson::doc("$match", query_of(shared)),
                                     bson::doc("$replaceWith", shapes.finish())}));
}

}  // namespace viewtide::plan
