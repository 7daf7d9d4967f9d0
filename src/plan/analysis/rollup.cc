#include "plan/analysis/rollup.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/analysis/lineage.h"

namespace viewtide::plan {
namespace {

using bson::Owned;
using bson::Value;

enum class Bound { none, lower, upper };

bool uses_clock(Value expression) { return refers_to({"$set", expression}, "$$NOW"); }

Bound bound_in_expression(Value expression, const std::string& field) {
  const std::string_view name = expression.first_name();
  const std::vector<Value> operands = bson::elements_of(expression.first());
  const std::vector<std::string> paths = paths_in(expression);
  if (!one_of(name, {"$eq", "$gt", "$gte", "$lt", "$lte"}) || operands.size() != 2 || paths.empty() ||
      std::ranges::count(paths, field) != std::ssize(paths)) {
    return Bound::none;
  }
  const bool on_left = reads_document(operands[0]);
  const Value dated = operands[on_left ? 0 : 1];
  // Otherwise it may be about the hour of the day, or the like.
  if (!uses_clock(expression) && !field_path(dated)) return Bound::none;
  // An age, as in `$$NOW - at < n`, grows as the date falls.
  const bool at_least = (name.starts_with("$gt") == on_left) != uses_clock(dated);
  return at_least || name == "$eq" ? Bound::lower : Bound::upper;
}

Bound bound_in(Value condition, const std::string& field) {
  if (condition.first_name() == "$expr") return bound_in_expression(condition.first(), field);
  const Value test = condition[field];
  return test["$gte"].present() || test["$gt"].present() ? Bound::lower : Bound::none;
}

}  // namespace

std::optional<Rollup> find_rollup(const config::View& view) {
  const std::vector<Stage> stages = stages_of(view.pipeline);
  const auto period = view.closing["$merge"].present() ? period_of_groups(stages) : std::nullopt;
  if (!period) return std::nullopt;
  Rollup rollup{.period = *period};
  bool bounded = false;
  bool has_date = true;  // as the source has it
  for (Stage stage : stages) {
    has_date = has_date && keeps_field(stage, top_level(period->field));
    if (has_date && stage.name == "$match") {
      std::vector<Owned> conditions = conditions_of(stage.body);
      const size_t dropped = std::erase_if(conditions, [&](const Owned& condition) {
        const Bound bound = bound_in(condition, period->field);
        bounded = bounded || bound == Bound::lower;
        rollup.slides = rollup.slides || (bound == Bound::lower && condition["$expr"].present() &&
                                          (uses_clock(condition) || uses_clock(view.options["let"])));
        return bound != Bound::none;
      });
      if (dropped > 0 && conditions.empty()) continue;
      if (dropped > 0) stage.body = query_of(conditions);
    }
    rollup.stages.push_back(std::move(stage));
  }
  return bounded ? std::optional(std::move(rollup)) : std::nullopt;
}

}  // namespace viewtide::plan
