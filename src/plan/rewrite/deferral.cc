#include "plan/rewrite/deferral.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/analysis/lineage.h"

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
  if (!expression.is_container() || one_of(expression.first_name(), {"$literal", "$const"})) {
    return expression;
  }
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

// { inputs: ... }, or { value: ... } where the inputs are so large that the group's row could outgrow a
// document.
Owned kept_of(Value argument, int64_t members) {
  const int64_t most_bytes =
      std::min<int64_t>(int64_t{16} << 10U, (int64_t{2} << 20U) / std::max<int64_t>(1, members));
  const Owned inputs = inputs_of(argument);
  const Owned is_small = doc("$lte", bson::array({doc("$bsonSize", inputs), most_bytes}));
  return doc("$cond", bson::array({is_small, doc("inputs", inputs), doc("value", argument)}));
}

// The argument's value, from what was kept in $$this.
Owned value_of_kept(Value argument) {
  const Owned late =
      doc("$let", doc({{"vars", doc(kMember, "$$this.inputs")}, {"in", over_member(argument)}}));
  return doc("$cond", bson::array({"$$this.inputs", late, "$$this.value"}));
}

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
                                          {"in", value_of_kept(argument)}}));
    deferred.add(field, name == "$firstN" ? values : doc("$first", values));
    const Owned instead = kept_of(argument, call.first()["n"].as_int64());
    return doc(name, is_bare ? instead : bson::with(call.first(), option, instead));
  });
  const Owned values = deferred.finish();
  if (values.empty()) return {stage};
  return {group, {"$set", values, stage.position, stage.label()}};
}

}  // namespace

std::vector<Stage> defer_arguments(std::span<const Stage> stages) {
  std::vector<Stage> deferred;
  for (const Stage& stage : stages) {
    std::ranges::move(with_arguments_deferred(stage), std::back_inserter(deferred));
  }
  return deferred;
}

}  // namespace viewtide::plan
