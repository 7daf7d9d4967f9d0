#include "plan/analysis/field_order.h"

#include <algorithm>

#include "plan/paths.h"

namespace viewtide::plan {
namespace {

bool may_give_missing(bson::Value expression) {
  const std::string_view name = expression.first_name();
  const std::vector<bson::Value> operands = bson::elements_of(expression.first());
  if (name == "$ifNull") return operands.empty() || may_give_missing(operands.back());
  if (name == "$cond") return std::ranges::any_of(operands, may_give_missing);
  return expression.as_string().starts_with('$') ||
         one_of(name, {"$first", "$last", "$arrayElemAt", "$getField", "$switch", "$let", "$reduce"});
}

// The top-level fields that the stage gives a value, and those that it may leave without one.
void list_written(const Stage& stage, Paths& filled, Paths& emptied) {
  if (one_of(stage.name, {"$set", "$addFields"})) {
    for (const auto& [field, value] : stage.body) {
      filled.emplace(top_level(field));
      if (field == top_level(field) && may_give_missing(value)) emptied.emplace(field);
    }
  } else if (is_join(stage)) {
    filled.emplace(top_level(stage.body["as"].as_string()));
  } else if (stage.name == "$unset") {
    std::ranges::copy(unset_paths(stage), std::inserter(emptied, emptied.end()));
  } else if (stage.name == "$project" && is_exclusion(stage)) {
    for (const bson::Field& field : stage.body) emptied.emplace(field.name);
  } else if (stage.name == "$unwind" && stage.body["preserveNullAndEmptyArrays"].is_truthy()) {
    emptied.insert(field_path(stage.body["path"]).value_or(""));
  }
}

}  // namespace

bool refills_a_position(std::span<const Stage> earlier, std::span<const Stage> later) {
  Paths emptied;
  Paths filled;
  Paths unused;
  for (const Stage& stage : earlier) list_written(stage, unused, emptied);
  for (const Stage& stage : later) {
    if (one_of(stage.name, {"$group", "$replaceWith", "$replaceRoot"})) {
      if (!sees_whole_document(stage)) return false;
      break;
    }
    list_written(stage, filled, unused);
  }
  return std::ranges::any_of(filled, [&](const std::string& field) { return emptied.contains(field); });
}

}  // namespace viewtide::plan
