#include "plan/analysis/lookups.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/analysis/lineage.h"

namespace viewtide::plan {
namespace {

// The field that the condition holds equal to a variable, of this join or of one around it.
std::optional<std::string> field_equal_to_variable(bson::Value condition) {
  std::vector<bson::Value> operands = bson::elements_of(condition["$expr"]["$eq"]);
  if (operands.size() != 2) return std::nullopt;
  if (reads_document(operands[0])) std::swap(operands[0], operands[1]);
  const bool varies = any_field(bson::array({operands[0]}), [](const bson::Field& field) {
    return field.value.as_string().starts_with("$$");
  });
  return varies && !reads_document(operands[0]) ? field_path(operands[1]) : std::nullopt;
}

Lookup lookup_of(const Stage& join, const Catalog::Resolved& from) {
  Lookup lookup{from.input};
  std::vector<Stage> before = from.stages;
  const auto add = [&](std::string_view path) {
    const auto keeps = [&](const Stage& stage) { return keeps_field(stage, top_level(path)); };
    if (!path.empty() && !one_of(path, lookup.fields) && std::ranges::all_of(before, keeps)) {
      lookup.fields.emplace_back(path);
    }
  };
  add(join.body[join.name == "$lookup" ? "foreignField" : "connectToField"].as_string());
  for (const Stage& stage : inner_stages(join)) {
    if (!is_per_document(stage) && stage.name != "$sort") break;
    for (const bson::Owned& condition : conditions_of(stage.name == "$match" ? stage.body : bson::Owned())) {
      add(field_equal_to_variable(condition).value_or(""));
    }
    before.push_back(stage);
  }
  return lookup;
}

}  // namespace

std::vector<Lookup> find_lookups(std::span<const Stage> stages, const Catalog& catalog) {
  std::vector<Lookup> lookups;
  for (const Stage& stage : stages) {
    std::vector<Stage> inner = inner_stages(stage);
    if (is_join(stage) && !joined_name(stage).empty()) {
      const Catalog::Resolved from = catalog.resolve_joined(stage);
      lookups.push_back(lookup_of(stage, from));
      inner.insert(inner.begin(), from.stages.begin(), from.stages.end());
    }
    for (const bson::Field& facet : stage.name == "$facet" ? bson::Value(stage.body) : bson::Value()) {
      std::ranges::move(stages_of(facet.value), std::back_inserter(inner));
    }
    std::ranges::move(find_lookups(inner, catalog), std::back_inserter(lookups));
  }
  return lookups;
}

}  // namespace viewtide::plan
