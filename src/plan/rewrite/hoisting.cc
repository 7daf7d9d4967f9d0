#include "plan/rewrite/hoisting.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/analysis/lineage.h"

namespace viewtide::plan {
namespace {

// Where in `before` one condition can go. Another filter may be what keeps an expression from failing.
size_t place_for(const Stage& condition, std::span<const Stage> before) {
  const auto fields = fields_read({&condition, 1});
  size_t place = before.size();
  for (size_t i = before.size(); fields && i > 0; --i) {
    const Stage& stage = before[i - 1];
    if (stage.name == "$match" && !find_operator(condition.body, {"$expr"})) {
      if (find_operator(stage.body, {"$expr"})) place = i - 1;
      continue;
    }
    if ((!gives_one_for_one(stage) && !one_of(stage.name, {"$sort", "$unwind"})) ||
        !std::ranges::all_of(*fields, [&](const std::string& field) { return keeps_field(stage, field); })) {
      break;
    }
    place = i - 1;
  }
  return place;
}

void add_filter(Stage filter, std::vector<Stage>& stages) {
  constexpr size_t kMostConditions = 32;  // each may become a stage
  if (filter.body.count() > kMostConditions) return stages.push_back(std::move(filter));
  bson::DocumentBuilder staying;
  bool split = false;
  for (const auto& [name, test] : filter.body) {
    Stage condition = filter;
    condition.body = bson::doc(name, test);
    const size_t place = place_for(condition, stages);
    split = split || place < stages.size();
    place < stages.size() ? static_cast<void>(stages.insert(stages.begin() + static_cast<ptrdiff_t>(place),
                                                            std::move(condition)))
                          : static_cast<void>(staying.add(name, test));
  }
  if (split) filter.body = staying.finish();
  if (!split || !filter.body.empty()) stages.push_back(std::move(filter));
}

}  // namespace

std::vector<Stage> hoist(std::span<const Stage> stages) {
  std::vector<Stage> moved;
  for (const Stage& stage : stages) {
    if (stage.name == "$match") {
      add_filter(stage, moved);
    } else if (stage.name == "$limit" || stage.name == "$skip") {
      moved.insert(std::find_if_not(moved.rbegin(), moved.rend(), gives_one_for_one).base(), stage);
    } else if (stage.name == "$sort") {
      // Otherwise it would keep a join from its $unwind.
      const auto is_passed = [&](const Stage& earlier) {
        return is_join(earlier) && keeps_sorted_fields(earlier, stage.body);
      };
      moved.insert(std::find_if_not(moved.rbegin(), moved.rend(), is_passed).base(), stage);
    } else {
      moved.push_back(stage);
    }
  }
  return moved;
}

}  // namespace viewtide::plan
