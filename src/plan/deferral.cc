#include "plan/deferral.h"

#include "base/text.h"
#include "bson/builder.h"
#include "plan/lineage.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

constexpr std::string_view kMember = "viewtide_member";

// For the last three, only through an index, which takes a $group of nothing else.
bool may_skip_members(const Stage& group, std::string_view accumulator) {
  if (one_of(accumulator, {"$first", "$firstN"})) return true;
  for (const auto& [field, call] : group.body) {
    if (field != "_id" && call.first_name() != accumulator) return false;
  }
  return one_of(accumulator, {"$last", "$top", "$bottom"});
}

bool is_worth_deferring(Value argument) {
  const Owned tree = bson::array({argument});
  const bool can_fail = any_field(tree, [](const bson::Field& field) {
    return field.name.starts_with('$') &&
           !one_of(field.name, {"$ifNull", "$cond", "$and", "$or", "$not", "$eq", "$ne", "$gt", "$gte", "$lt",
                                "$lte", "$type", "$isNumber", "$isArray"});
  });
  const bool rebinds_document = any_field(tree, [](const bson::Field& field) {
    return field.name == "CURRENT" || (field.name == "as" && field.value.as_string() == "CURRENT");
  });
  return can_fail && !rebinds_document && reads_document(argument);
}

// The expression, reading the variable kMember where it read the document.
Owned over_member(Value expression) {
  const std::string member = "$$" + std::string(kMember);
  if (const auto path = field_path(expression)) return member + "." + *path;
  for (const std::string_view whole : {"$$ROOT", "$$CURRENT"}) {
    const std::string_view text = expression.is(bson::Type::string) ? expression.as_string() : "";
    if (is_path_within(text, whole)) return member + std::string(text.substr(whole.size()));
  }
  if (!expression.is_container() || one_of(expression.first_name(), {"$literal", "$const"}))
    return expression;
  if (const Value call = expression["$getField"]; call.present() && !call["input"].present()) {
    return doc("$getField", doc({{"field", over_member(call["field"].present() ? call["field"] : call)},
                                 {"input", member}}));
  }
  return map_children(expression, [](std::string_view /*name*/, Value child) { return over_member(child); });
}

Owned inputs_of(Value argument) {
  const auto fields = fields_of_expression(argument);
  if (!fields) return "$$ROOT";
  bson::DocumentBuilder inputs;
  for (const std::string& field : *fields) inputs.add(field, "$" + field);
  return inputs.finish();
}

}  // namespace

std::vector<Stage> with_arguments_deferred(const Stage& stage) {
  if (stage.name != "$group") return {stage};
  bson::DocumentBuilder deferred;
  Stage group = stage;
  group.body = map_children(stage.body, [&](std::string_view field, Value call) -> Owned {
    const std::string_view name = call.first_name();
    if (field == "_id" || !may_skip_members(stage, name)) return call;
    const bool is_bare = one_of(name, {"$first", "$last"});
    const std::string_view option = name == "$firstN" ? "input" : "output";
    const Value argument = is_bare ? call.first() : call.first()[option];
    if (!is_worth_deferring(argument)) return call;

    // $map turns a missing value into null, as the accumulators do.
    const Owned kept = "$" + std::string(field);
    const Owned values = doc("$map", doc({{"input", name == "$firstN" ? kept : bson::array({kept})},
                                          {"as", kMember},
                                          {"in", over_member(argument)}}));
    deferred.add(field, name == "$firstN" ? values : doc("$first", values));
    return doc(name, is_bare ? inputs_of(argument) : bson::with(call.first(), option, inputs_of(argument)));
  });
  const Owned values = deferred.finish();
  if (values.empty()) return {stage};
  return {group, {"$set", values, stage.position, stage.label()}};
}

}  // namespace viewtide::plan
