#include "plan/rewrite/per_binding.h"

#include <fmt/format.h>

#include "plan/analysis/variables.h"
#include "plan/delta/groups.h"
#include "plan/delta/steps.h"
#include "plan/rewrite/hidden.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

Owned reading_binding(Value expression, Value let) {
  const std::string_view text = expression.as_string();
  if (text.starts_with("$$") && let[top_level(text.substr(2))].present()) {
    return fmt::format("$$ROOT.{}.vars.{}", kBindingField, text.substr(2));
  }
  if (!expression.is_container() || one_of(expression.first_name(), {"$literal", "$const"})) {
    return expression;
  }
  return map_children(expression,
                      [&](std::string_view /*name*/, Value child) { return reading_binding(child, let); });
}

// The pipeline of a join further in sees the variables too, and now gets them through its own `let`.
Owned passing_variables_on(const Stage& lookup, Value let) {
  Owned own = lookup.body["let"].present() ? Owned(lookup.body["let"]) : doc();
  for (const bson::Field& variable : let) {
    if (!own[variable.name].present() && uses_variable(lookup.body["pipeline"], variable.name)) {
      own = bson::with(own, variable.name, fmt::format("$${}", variable.name));
    }
  }
  return own.empty() ? lookup.body : bson::with(lookup.body, "let", reading_binding(own, let));
}

Owned for_all_bindings(const Stage& stage, Value let) {
  const auto in_expression = [&](Value expression) { return reading_binding(expression, let); };
  if (one_of(stage.name, {"$sort", "$skip", "$limit"})) return bson::array({stage.document()});
  if (stage.name == "$group") {
    const Owned body = concealing(in_expression(stage.body), kBindingField);
    const Owned key =
        doc({{kBindingField, fmt::format("${}", kBindingField)}, {"key", folded_key(body["_id"])}});
    return bson::array(
        {doc("$group", bson::with(body, "_id", key)),
         doc("$set", doc({{"_id", "$_id.key"}, {kBindingField, fmt::format("$_id.{}", kBindingField)}}))});
  }
  if (stage.name == "$lookup") {
    return carrying_hidden({stage.name, passing_variables_on(stage, let)}, kBindingField);
  }
  const Owned body = stage.name == "$match" ? map_expressions_of_query(stage.body, in_expression)
                                            : in_expression(stage.body);
  return carrying_hidden({stage.name, body}, kBindingField);
}

}  // namespace

std::vector<Stage> per_binding(std::span<const Stage> stages, Value let) {
  std::vector<Stage> rewritten;
  for (const Stage& stage : stages) {
    for (Stage& part : stages_of(for_all_bindings(stage, let))) {
      rewritten.push_back({std::move(part.name), std::move(part.body), stage.position, stage.label()});
    }
  }
  return rewritten;
}

Owned binding_partition() { return doc(kBindingField, doc("id", fmt::format("${}.id", kBindingField))); }

}  // namespace viewtide::plan
